/** The files of a data directory that are the same on every node. */
export const SHARED_FILES = ["users.json", "accesscontrol.properties", "objects.yaml"] as const;
