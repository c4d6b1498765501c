// The side panel before a run: the analysis, its series, the points that it can take, and its options.

import { preview, run, setUp } from "./actions.js";
import { button, element, swatch } from "./dom.js";
import { currentAnalysis, state, update } from "./store.js";

function choice(group, checked, onchange, title, detail) {
  const input = element("input", { type: "radio", name: group, checked, onchange, disabled: state.busy });
  return element("label", { class: "choice" }, input, element("span", {}, title), element("small", {}, detail));
}

function analyses() {
  const { analyses: all } = state.study;
  const possible = all.filter(({ possible }) => possible.length);
  return (possible.length ? possible : all).map(({ name, title, summary, fitting }) =>
    choice("analysis", name === state.analysis, () => setUp(name), title, name === state.analysis ? summary : fitting.length ? "The study has a series for it." : ""));
}

function series({ possible, fitting }) {
  if (state.study.series.length < 2) return null;
  const option = ({ id, description, kind, size }) =>
    element("option", { value: id, selected: String(state.form.series) === id }, [`Series ${id}`, description, kind, size].filter(Boolean).join(" · "));
  const among = (label, keep) => {
    const own = state.study.series.filter(({ id }) => possible.includes(id) && fitting.includes(id) === keep);
    return own.length > 0 && element("optgroup", { label }, own.map(option));
  };
  const onchange = ({ target }) => preview(target.value || undefined);
  return element("label", { class: "wide" },
    element("select", { onchange, disabled: state.busy, "aria-label": "Series" },
      element("option", { value: "" }, "The series that chordae would choose"), among("Fitting", true), among("Other", false)));
}

function point({ name, title, help, colour }) {
  const [placed, current] = [state.placed[name], state.placing === name];
  const forget = () => update({ placed: Object.fromEntries(Object.entries(state.placed).filter(([other]) => other !== name)) });
  return element("div", { class: current ? "choice current" : "choice" },
    swatch(colour),
    button(() => update({ placing: current ? null : name, tool: "move", overlays: true }), { disabled: !state.views.length }, title),
    placed ? button(forget, { class: "placed", "aria-label": `Remove ${title}`, title: "Remove it" }, `${placed.frame === undefined ? "given" : `frame ${placed.frame}`} ✕`) : element("span"),
    element("small", {}, help));
}

function options({ methods }) {
  // Typing must not rebuild the panel, so the form is changed in place.
  const keep = (key, read) => ({ target }) => (state.form[key] = read(target));
  const size = (key, title) => element("label", {}, title,
    element("input", { type: "number", step: "any", value: state.form[key], oninput: keep(key, ({ value }) => (value ? Number(value) : undefined)) }));
  return element("div", { class: "fields" },
    element("label", {}, "Method",
      element("select", { onchange: keep("method", ({ value }) => value) }, methods.map((name) => element("option", { selected: name === state.form.method }, name)))),
    size("height", "Height, cm"),
    size("weight", "Weight, kg"),
    state.study.dicom && element("label", { class: "wide" },
      element("input", { type: "checkbox", checked: Boolean(state.form.dicom), onchange: keep("dicom", ({ checked }) => checked) }), "Also save as DICOM SEG and SR"));
}

export function setupPanel() {
  const analysis = currentAnalysis();
  const chooser = series(analysis);
  return [
    element("h2", {}, "Analysis"),
    element("div", { class: "choices" }, analyses()),
    chooser && [element("h2", {}, "Series"), element("div", { class: "fields" }, chooser)],
    element("h2", {}, "Options"),
    options(analysis),
    element("h2", {}, "Points"),
    element("p", { class: "soft" }, "None is needed. To guide the analysis, choose one and click it on the image."),
    element("div", { class: "choices" }, analysis.points.map(point)),
    element("div", { class: "run" }, button(run, { class: "primary", disabled: state.busy || !state.views.length }, "Run")),
  ];
}
