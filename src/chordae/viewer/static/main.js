// Puts the page together: the header, the side panel, and the parts that attach themselves.

import { open, save, setUp, start } from "./actions.js";
import { button, byId, element, fill } from "./dom.js";
import "./keys.js";
import "./mouse.js";
import { resultPanel } from "./numbers.js";
import { setupPanel } from "./setup.js";
import { state, watch } from "./store.js";

function showHeader() {
  document.body.ariaBusy = state.busy;
  const { study, analysis, result, busy } = state;
  if (!study) return;
  const done = study.analyses.filter(({ hasResult }) => hasResult);
  const tab = (title, current, go) => button(() => busy || current || go(), { "aria-current": current }, title);
  fill(
    byId("tabs"),
    tab("Study", !result, () => setUp(analysis ?? done[0].name)),
    done.map(({ name, title }) => tab(title, Boolean(result) && name === analysis, () => open(name))),
  );
  fill(
    byId("saving"),
    done.length > 0 &&
      element("span", { class: study.unsaved ? "unsaved" : "soft" }, study.unsaved ? "Not saved" : "Saved"),
    study.hasReport &&
      element("a", { class: "button", href: "report", target: "_blank", title: "As last saved" }, "Report"),
    button(save, { class: "primary", disabled: !study.unsaved, title: `To ${study.out} (Ctrl+S)` }, "Save"),
  );
}

function showPanel() {
  if (state.analysis) fill(byId("panel"), state.result ? resultPanel() : setupPanel());
}

watch("study analysis result busy", showHeader);
watch("analysis result form placed placing hidden views", showPanel);
watch("busy", () => state.result || showPanel());
addEventListener("beforeunload", (event) => state.study?.unsaved && event.preventDefault());
start();
