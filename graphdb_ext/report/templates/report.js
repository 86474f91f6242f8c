"use strict";

const byText = new Intl.Collator(undefined, { numeric: true }).compare;

function sortRows(heading) {
  const rising = heading.getAttribute("aria-sort") !== "ascending";
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", rising ? "ascending" : "descending");
  const body = heading.closest("table").tBodies[0];
  const rows = [...body.rows].sort((first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
    const [x, y] = [a.dataset.value, b.dataset.value];
    if (x === "" || y === "") return (x === "") - (y === ""); // missing values go last, both ways
    const order = x === undefined ? byText(a.textContent.trim(), b.textContent.trim()) : x - y;
    return rising ? order : -order;
  });
  body.append(...rows);
}

async function drawCharts() {
  for (const chart of document.querySelectorAll(".chart")) {
    const { data, layout } = JSON.parse(chart.firstElementChild.textContent);
    chart.replaceChildren();
    await Plotly.newPlot(chart, data, layout, {
      responsive: true,
      typesetMath: false,
      displaylogo: false,
      showTips: false,
      modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
    });
    await new Promise((resume) => setTimeout(resume)); // the page answers clicks between charts
  }
  document.body.dataset.drawn = "true";
}

for (const button of document.querySelectorAll(".sortable th button")) {
  button.parentElement.addEventListener("click", () => sortRows(button.parentElement));
}
drawCharts();
