// A click on a heading sorts its table. Cells without a figure stay last.
for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const compare = (first, second) => {
      const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
      const [x, y] = [a.dataset.order, b.dataset.order];
      if (x && y) return sign * (x - y);
      if (x || y) return x ? -1 : 1;
      return sign * a.textContent.localeCompare(b.textContent, undefined, { numeric: true });
    };
    const body = heading.closest("table").tBodies[0];
    body.append(...[...body.rows].sort(compare));
  });
}
