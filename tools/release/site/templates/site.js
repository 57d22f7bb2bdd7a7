// Written by rlrelease site
// A page's filters live in its address, so that a view can be shared. Without this script, a page shows everything.
"use strict";

const form = document.querySelector("form.filters");
const FAILURES = ".new, .broken-trunk, .flaky, .cancelled, .partial";

function hasWords(text, words) {
  return words.toLowerCase().split(/\s+/).every((word) => text.toLowerCase().includes(word));
}

function filterColumns(grid, filters) {
  const rows = [...grid.rows];
  for (const heading of [...rows[0].cells].slice(1)) {
    const cells = rows.map((row) => row.cells[heading.cellIndex]);
    const isNamed = hasWords(heading.textContent, filters.get("job") ?? "");
    const isWanted = !filters.has("failures") || cells.some((cell) => cell.matches(FAILURES));
    for (const cell of cells) cell.hidden = !(isNamed && isWanted);
  }
}

function isShown(item, filters) {
  if (filters.has("steps") && item.dataset.steps === "0") return false;
  if (filters.has("failures") && !item.querySelector(`:is(${FAILURES}):not([hidden])`)) return false;
  return hasWords(item.dataset.item, filters.get("q") ?? "");
}

function applyFilters() {
  const filters = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  const query = String(filters) && `?${filters}`;
  const grid = document.querySelector("table.grid");
  if (grid) filterColumns(grid, filters);
  const items = [...document.querySelectorAll("[data-item]")];
  for (const item of items) item.hidden = !isShown(item, filters);
  const shown = items.filter((item) => !item.hidden).length;
  form.querySelector("output").textContent = query && `Showing ${shown} of the ${items.length} on this page`;
  for (const link of document.querySelectorAll("a[data-filtered]")) link.search = query;
  return query;
}

if (form) {
  const asked = new URLSearchParams(location.search);
  for (const input of form.querySelectorAll("input")) {
    if (input.type === "checkbox") input.checked = asked.has(input.name);
    else input.value = asked.get(input.name) ?? "";
  }
  form.hidden = false;
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => history.replaceState(null, "", location.pathname + applyFilters() + location.hash));
  applyFilters();
}
