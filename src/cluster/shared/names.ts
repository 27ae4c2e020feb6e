/** The files of a data directory that are the same on every node. */
export const SHARED_FILES = ["users.json", "accesscontrol.properties", "objects.yaml"] as const;

/** In a node's data directory: the text of each as it last was in the cluster too. */
export const AGREED_FILE = ".shared-files.json";
