// Filters the map of operators. It only reads the table and hides rows, and writes no markup.
"use strict";
const [filters, search, served, backend, shown, map] =
  ["filters", "search", "served", "backend", "shown", "map"].map(id => document.getElementById(id));
const rows = Array.from(map.tBodies[0].rows, row => ({
  row,
  texts: Array.from(row.cells, cell => cell.textContent.toLowerCase()),
  classes: Array.from(row.cells, cell => cell.className),
}));

function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  const column = backend.selectedIndex; // 0 for any
  let count = 0;
  for (const { row, texts, classes } of rows) {
    const text = (column === 0 ? texts : [texts[0], texts[column]]).join(" ");
    const fits = served.value === "" ||
      (column === 0 ? classes.includes(served.value) : classes[column] === served.value);
    row.hidden = !(fits && words.every(word => text.includes(word)));
    if (!row.hidden) ++count;
  }
  shown.textContent = `${count} of ${rows.length} operators`;
}

filters.addEventListener("input", filter);
filters.hidden = false;
window.addEventListener("pageshow", filter); // the browser may have restored the fields
filter();
