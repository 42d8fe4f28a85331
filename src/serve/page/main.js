// Starts the page's parts, and shows either the folders or the open file.

import { onConnect, startConnection } from "./connection.js";
import { byId, find } from "./dom.js";
import { drawIcons } from "./icons.js";
import { startModels } from "./models.js";
import { startPicker } from "./picker.js";
import { startQueue } from "./queue.js";
import { pointAt, state, watch } from "./state.js";
import { startStudio } from "./studio.js";
import { startUploads } from "./uploads.js";

const main = find("main", HTMLElement);

function showView() {
  byId("picker").hidden = state.file !== "";
  byId("studio").hidden = state.file === "";
}

/** The parts need the server's models, so they start at the first connection. */
function start() {
  main.hidden = false;
  showView();
  watch(["file"], showView);
  pointAt(find("#home", HTMLAnchorElement), { folder: "" });
  startPicker();
  startUploads();
  startModels();
  startStudio();
  startQueue();
  // The link that was followed is gone, and the focus would fall back to the top of the page.
  watch(["file", "folder"], () => {
    scrollTo(0, 0);
    (state.file ? byId("file-name") : find("#crumbs [aria-current]", HTMLElement)).focus();
  });
}

drawIcons();
onConnect(() => main.hidden && start());
startConnection();
