// What a reader can ask of chordae. Every number on the page comes back from one of these.

import { closeOnHeart, goToFrame, onValve, showViews } from "./layout.js";
import { say, sayRefusal, withProgress } from "./notices.js";
import { ask } from "./server.js";
import { currentAnalysis, state, update } from "./store.js";

let queue = Promise.resolve();
let waiting = 0;

/** Actions run in the order asked for, so that a quick reader loses none. */
function act(action, title, message, then = () => {}) {
  const { analysis } = state;
  waiting += 1;
  update({ busy: true });
  queue = queue
    .then(async () => {
      say("");
      try {
        const reply = await withProgress(title, ask(action, { analysis, ...message }));
        update({ study: reply.study });
        then(reply);
      } catch (error) {
        update({ sketch: null });
        sayRefusal(error);
      } finally {
        update({ busy: --waiting > 0 });
      }
    })
    .catch(reportError);
  return queue;
}

function showResult({ result, views }) {
  update({ result, placing: null });
  showViews(views);
}

function showNewResult(reply) {
  update({ tool: "move", placed: {}, contour: reply.result.takes.contour?.[0].name });
  showResult(reply);
  const { headline, rings } = reply.result;
  goToFrame(headline.find(({ frame }) => frame !== null)?.frame ?? state.frame);
  if (state.views[0].volume && rings.length) onValve(rings[0].name);
  else closeOnHeart();
}

export function start() {
  return act("study", "Reading the study", {}, ({ study }) => {
    const done = study.analyses.find(({ hasResult }) => hasResult);
    if (done) open(done.name);
    else
      setUp(
        (
          study.analyses.find(({ fitting }) => fitting.length) ??
          study.analyses.find(({ possible }) => possible.length) ??
          study.analyses[0]
        ).name,
      );
  });
}

export function open(analysis) {
  return act("open", "Finding the anatomy again", { analysis }, (reply) => {
    update({ analysis });
    showNewResult(reply);
  });
}

/** Begin a run, from the options of the result on show if it is of this analysis. */
export function setUp(analysis) {
  const earlier = analysis === state.analysis && state.result ? state.result.options : {};
  const { series, method, height, weight, dicom, points = [] } = earlier;
  const placed = Object.fromEntries(points.map((point) => [point.name, point]));
  update({ analysis, result: null, tool: "move", valve: null, form: { method, height, weight, dicom } });
  preview(series, placed);
}

export function preview(series, placed = {}) {
  update({ form: { ...state.form, series }, placed, placing: null });
  showViews([]);
  act("preview", "Reading the series", { series }, ({ views }) => showViews(views));
}

export function run() {
  const points = Object.values(state.placed).map(({ name, frame, position }) => ({
    kind: "point",
    name,
    frame,
    position,
  }));
  update({ playing: false, placing: null });
  return act("run", `Running ${currentAnalysis().name}`, { ...state.form, points }, showNewResult);
}

export const correct = (edit) => act("correct", "Measuring again", { edits: [edit] }, showResult);
export const undo = () => state.result && act("undo", "Measuring again", {}, showResult);
export const redo = () => state.result && act("redo", "Measuring again", {}, showResult);
export const clear = () => act("clear", "Measuring again", {}, showResult);

export function save() {
  if (state.study.unsaved || state.busy) act("save", "Saving", {}, ({ study }) => say(`Saved in ${study.out}`));
}
