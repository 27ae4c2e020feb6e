/** The process's time on a processor. Limits are set in it, so that a busy machine changes no outcome. */
export function cpuSeconds(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}
