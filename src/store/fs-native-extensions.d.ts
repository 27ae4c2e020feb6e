declare module "fs-native-extensions" {
  /** False when another open file holds a conflicting lock, in this process or another. */
  export function tryLock(fd: number, options?: { shared?: boolean }): boolean;
}
