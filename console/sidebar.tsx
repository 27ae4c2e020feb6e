// Names the broker, lists the pages, and says who is logged in.

import { LogOut, Moon, Search, Sun } from "lucide-preact";
import { openJump } from "./dialogs/jump.tsx";
import { Button } from "./parts/basics.tsx";
import { shortText } from "./parts/figures.tsx";
import { GROUPS, offered, SECTIONS } from "./sections.tsx";
import { unreachableSince } from "./state/api.ts";
import { totals } from "./state/broker.ts";
import { useCell } from "./state/cell.ts";
import { linkTo } from "./state/location.ts";
import { logOut, whoIsLoggedIn } from "./state/login.ts";
import { ONCE, usePoll } from "./state/query.ts";
import { switchTheme, theme } from "./state/theme.ts";

export function Sidebar({ current }: { current: string }) {
  const broker = useCell(totals);
  const state = useCell(unreachableSince) === undefined ? broker?.state : "unreachable";
  const user = usePoll("user", whoIsLoggedIn, ONCE).data;
  const isDark = useCell(theme) === "dark";
  return (
    <aside class="sidebar">
      <div class="brand">
        <img src="/console/assets/icon.svg" alt="" />
        <div>
          <strong>Waybill</strong>
          <small class={state} title={state}>
            {broker?.name}
          </small>
        </div>
      </div>
      <button
        type="button"
        class="jump"
        aria-keyshortcuts="Control+K Meta+K"
        onClick={() => openJump(offered(SECTIONS, broker))}
      >
        <Search aria-hidden /> Go to… <kbd>{navigator.userAgent.includes("Mac") ? "⌘ K" : "Ctrl K"}</kbd>
      </button>
      <nav aria-label="Pages">
        {Object.entries(GROUPS).map(([group, sections]) => [
          group && <p key={group}>{group}</p>,
          offered(sections, broker).map(({ title, path, icon: Icon, count }) => (
            <a key={path} href={linkTo([path])} aria-current={path === current ? "page" : undefined}>
              <Icon aria-hidden />
              {title}{" "}
              {count && broker && broker[count] > 0 && (
                <span class={count === "deadMessages" ? "count bad" : "count"}>{shortText(broker[count])}</span>
              )}
            </a>
          )),
        ])}
      </nav>
      <div class="account">
        <span title={user}>{user}</span>
        <Button
          kind="quiet"
          icon={isDark ? Sun : Moon}
          label={`Switch to ${isDark ? "light" : "dark"}`}
          onClick={switchTheme}
        />
        <Button kind="quiet" icon={LogOut} label="Log out" onClick={logOut} />
      </div>
    </aside>
  );
}
