// What package.json says of this build.

import { createRequire } from "node:module";

// By name, since the file is not at the same depth from the source as from the bundles.
export const about: { readonly version: string; readonly description: string } = createRequire(import.meta.url)(
  "waybill/package.json",
);
