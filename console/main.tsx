// Starts the console.

import { render } from "preact";
import { App } from "./app.tsx";
import { showControlCharacters } from "./parts/plain-text.ts";
import { followLinks } from "./state/location.ts";
import { takeTickets } from "./state/login.ts";
import { applyTheme } from "./state/theme.ts";

showControlCharacters();
applyTheme();
followLinks();
takeTickets().then(() => render(<App />, document.body));
