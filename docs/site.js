// To the search, a leading "-" means "without", and "--" is a mistake. Here they begin flags.
document.addEventListener(
  "input",
  ({ target }) => {
    if (!target.matches("[data-md-component=search-query]")) return;
    const words = target.value.replace(/(^|\s)-+(?=\w)/g, "$1");
    if (words !== target.value) target.value = words;
  },
  { capture: true },
);

function stackWideTables() {
  for (const table of document.querySelectorAll("article table")) {
    table.toggleAttribute("data-stacked", false);
    const room = table.closest("article").getBoundingClientRect().right;
    if (table.getBoundingClientRect().left + table.scrollWidth <= room) continue;
    table.toggleAttribute("data-stacked", true);
    for (const cell of table.querySelectorAll("td")) {
      const heading = table.rows[0].cells[cell.cellIndex].textContent.trim();
      if (heading) cell.dataset.heading = heading;
    }
  }
}

addEventListener("load", stackWideTables);
addEventListener("resize", stackWideTables);
