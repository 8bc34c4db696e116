// The fixed parts of a flame graph. They must read the same as XML and as HTML. No traced text goes into
// them: the script takes names from the drawing, and only ever as text.
#pragma once

#include <string_view>

namespace shmtrace::ctl {

inline constexpr std::string_view kFlameStyle = R"css(
#graph { display: block; font: 12px system-ui, "DejaVu Sans", sans-serif; }
#title { font-size: 18px; font-weight: 600; fill: #1f2933; }
#hint { fill: #616e7c; }
#frames svg { cursor: pointer; }
#frames rect { stroke: #fff; stroke-width: 0.6; }
#frames text { fill: #1f2933; pointer-events: none; white-space: pre; }
#frames svg:hover rect { stroke: #1f2933; stroke-width: 2; }
#frames .caller { opacity: 0.55; }
#frames.searching rect { fill-opacity: 0.35; }
#frames.searching .match rect { fill: #e879f9; fill-opacity: 1; }
#overlay { pointer-events: none; }
#controls { position: absolute; top: 10px; right: 1%; pointer-events: auto; color: #3e4c59; }
#controls input, #controls button { font: inherit; margin-left: 8px; padding: 5px 10px; color: #1f2933;
  background: #fff; border: 1px solid #cbd2d9; border-radius: 5px; }
#controls input { width: 200px; }
#controls button:disabled { color: #9aa5b1; }
#tooltip { position: absolute; width: max-content; max-width: 60%; padding: 7px 10px; border-radius: 5px;
  background: #1f2933; color: #cbd2d9; line-height: 1.5; white-space: pre-wrap; overflow-wrap: anywhere; }
#tooltip b { display: block; color: #fff; }
)css";

inline constexpr std::string_view kFlameControls =
    R"html(<foreignObject id="overlay" width="100%" height="100%"><div xmlns="http://www.w3.org/1999/xhtml">
<div id="controls" hidden=""><span id="matched"></span><input id="search" type="search"
 placeholder="Search" aria-label="Search"/><button id="reset" disabled="">Reset zoom</button></div>
<div id="tooltip" hidden=""><b></b><span></span></div>
</div></foreignObject>
)html";

inline constexpr std::string_view kFlameScript = R"js(
(() => {
  'use strict';
  const [graph, area, controls, search, matched, reset, tooltip] =
      ['graph', 'frames', 'controls', 'search', 'matched', 'reset', 'tooltip']
          .map(id => document.getElementById(id));
  // Each comes before its callees.
  const frames = Array.from(area.children, element => {
    const [start, size] = element.dataset.range.split(' ').map(Number);
    const label = element.lastChild;
    return {element, label, start, size, end: start + size, y: Number(element.getAttribute('y')),
            name: label.textContent, shown: !element.hasAttribute('display')};
  });
  const byElement = new Map(frames.map(frame => [frame.element, frame]));
  const all = frames[0];
  if (!all) return;
  let focus = all;

  const percent = (part, whole) => (100 * part / whole).toFixed(1) + '%';
  const display = (element, shown) => element.setAttribute('display', shown ? 'inline' : 'none');

  function zoom(to) {
    focus = to;
    reset.disabled = focus === all;
    const pixels = 0.98 * document.documentElement.clientWidth;
    for (const frame of frames) {
      const start = Math.max(frame.start, focus.start);
      const share = (Math.min(frame.end, focus.end) - start) / focus.size;
      const shown = share >= 0.0002;
      if (shown !== frame.shown) display(frame.element, frame.shown = shown);
      if (!shown) continue;
      frame.element.setAttribute('x', 100 * (start - focus.start) / focus.size + '%');
      frame.element.setAttribute('width', 100 * share + '%');
      frame.element.classList.toggle('caller', frame.y < focus.y);
      const room = Math.floor((share * pixels - 6) / 6.5);
      display(frame.label, room >= 3);
      if (room < 3) continue;
      const letters = Array.from(frame.name);
      frame.label.textContent = letters.length > room ? letters.slice(0, room - 1).join('') + '\u2026' : frame.name;
    }
    find();
  }

  // Text matches as it stands, since C++ names are full of brackets and stars, and also as a pattern.
  function find() {
    const text = search.value.toLowerCase();
    let pattern = null;
    try {
      pattern = new RegExp(search.value, 'i');
      if (pattern.test('')) pattern = null;
    } catch {
      pattern = null;
    }
    let sum = 0;
    let counted = focus.start;
    for (const frame of frames) {
      const matches = text !== '' && frame !== all &&
          (frame.name.toLowerCase().includes(text) || pattern?.test(frame.name) === true);
      frame.element.classList.toggle('match', matches);
      const end = Math.min(frame.end, focus.end);
      if (!matches || end <= Math.max(counted, frame.start)) continue;
      sum += end - Math.max(counted, frame.start);
      counted = end;
    }
    area.classList.toggle('searching', text !== '');
    matched.textContent = text === '' ? '' : 'Matched ' + percent(sum, focus.size);
  }

  function explain(event) {
    const frame = byElement.get(event.target.parentNode);
    tooltip.hidden = !frame;
    if (!frame) return;
    const {total, self} = frame.element.dataset;
    tooltip.firstChild.textContent = frame.name;
    tooltip.lastChild.textContent = `${total}, ${percent(frame.size, all.size)} of all; self ${self}`;
    const box = graph.getBoundingClientRect();
    const left = Math.min(event.clientX - box.left + 12, box.width - tooltip.offsetWidth - 4);
    const below = event.clientY + 20 + tooltip.offsetHeight < Math.min(box.bottom, innerHeight);
    tooltip.style.left = Math.max(0, left) + 'px';
    tooltip.style.top = Math.max(0, event.clientY - box.top + (below ? 18 : -tooltip.offsetHeight - 8)) + 'px';
  }

  graph.addEventListener('mousemove', explain);
  graph.addEventListener('mouseleave', explain);
  area.addEventListener('click', event => zoom(byElement.get(event.target.parentNode) ?? focus));
  reset.addEventListener('click', () => zoom(all));
  search.addEventListener('input', find);
  addEventListener('resize', () => zoom(focus));
  addEventListener('keydown', event => {
    if (event.key === 'Escape') {
      search.value = '';
      search.blur();
      zoom(all);
    } else if (event.key === '/' ? event.target !== search : event.key === 'f' && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      search.focus();
    }
  });
  controls.hidden = false;
  zoom(all);
})();
)js";

}  // namespace shmtrace::ctl
