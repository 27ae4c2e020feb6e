// Makes management, with the settings that it may change. It is loaded only when something is managed.

import type { Task } from "../base/clock.ts";
import { LiveSettings } from "../config/live-settings.ts";
import type { Settings } from "../config/settings.ts";
import type { Host } from "../management/host.ts";
import { Management } from "../management/management.ts";

/** What runs the broker as a program of its own. */
export interface Supervisor {
  readSettings(): Promise<Settings>;
  onSettingsChanged(settings: Settings): void;
  /** The stop that follows is to be followed by a start. */
  onRestart(): void;
}

interface ManagementParts extends Omit<Host, "settings" | "prepareRestart"> {
  readonly settings: Settings;
  readonly supervisor: Supervisor | undefined;
}

export function createManagement({ settings: values, supervisor, ...parts }: ManagementParts): Management {
  const settings = new LiveSettings(values, {
    read: supervisor?.readSettings,
    onChange: (changed) => supervisor?.onSettingsChanged(structuredClone(changed)),
  });
  const prepareRestart = async (): Promise<Task> => {
    // A broker must not be stopped for a start that is bound to fail.
    await settings.read();
    return () => {
      supervisor!.onRestart();
      parts.stop();
    };
  };
  return new Management({ ...parts, settings, prepareRestart });
}
