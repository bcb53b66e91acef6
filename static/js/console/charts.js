// <drawn-chart data-chart="…"> draws a views.charts.Chart in the page's colours, and follows changes to both.
import { loadVendored } from "./vendor.js";

await Promise.all([loadVendored("chart.js/chart.umd.min.js"), document.fonts.ready]);

const format = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 }).format;
const FEW_POINTS = 30;

function readColours(element) {
  const names = ["accent", "muted", "good", "warn", "bad", "line", "line-strong", "text", "surface"];
  const resolve = (name) => {
    element.style.color = `var(--${name})`;
    return getComputedStyle(element).color;
  };
  return Object.fromEntries(names.map((name) => [name, resolve(name)]));
}

function stroke(context, colour, path, dash = []) {
  context.save();
  Object.assign(context, { strokeStyle: colour, lineWidth: 1.25 }).setLineDash(dash);
  context.stroke(new Path2D(path));
  context.restore();
}

// What Chart.js lacks: intervals, as a band along a line or as whiskers, and the dashed cut between two bars.
const marks = {
  id: "marks",
  beforeDatasetsDraw(drawn) {
    const { ctx: context, scales } = drawn;
    for (const { data: shapes, index, type } of drawn.getSortedVisibleDatasetMetas()) {
      const { data: points, borderColor } = drawn.data.datasets[index];
      const spans = points.flatMap(({ low, high }, i) =>
        low === undefined ? [] : [[shapes[i].x, scales.y.getPixelForValue(low), scales.y.getPixelForValue(high)]],
      );
      if (type === "line" && spans.length && spans[0][0] < spans.at(-1)[0]) {
        const outline = [...spans.map(([x, low]) => [x, low]), ...spans.toReversed().map(([x, , high]) => [x, high])];
        context.save();
        Object.assign(context, { fillStyle: borderColor, globalAlpha: 0.12 }).fill(new Path2D(`M${outline.join("L")}`));
        context.restore();
      } else {
        for (const [x, low, high] of spans) {
          stroke(context, borderColor, `M${x - 4} ${low}h8M${x} ${low}V${high}M${x - 4} ${high}h8`);
        }
      }
    }
  },
  afterDatasetsDraw(drawn, _, { cut, colour, halo }) {
    const { ctx: context, chartArea: area } = drawn;
    if (!cut) return;
    const { labels } = drawn.data;
    const x = area.left + (area.width * (labels.indexOf(cut.x) + 1)) / labels.length;
    stroke(context, colour, `M${x} ${area.top}V${area.bottom}`, [4, 4]);
    const onRight = x < area.left + area.width / 2;
    context.save();
    Object.assign(context, { fillStyle: colour, strokeStyle: halo, lineWidth: 5, lineJoin: "round" });
    context.textAlign = onRight ? "left" : "right";
    const note = [cut.note, x + (onRight ? 6 : -6), area.top + 10];
    context.strokeText(...note);
    context.fillText(...note);
    context.restore();
  },
};

function describePoint({ dataset, raw: { y, low, high, note } }) {
  const interval = low === undefined ? "" : ` (${format(low)} to ${format(high)})`;
  return `${note ?? dataset.label}: ${format(y)}${interval}`;
}

function configure(chart, colours) {
  const bars = chart.kind === "bar";
  const points = chart.series.flatMap((series) => series.points);
  const labels = bars ? [...new Set(points.map(({ x }) => String(x)))] : undefined;
  const bounds = points.flatMap(({ y, low = y, high = y }) => [low, high]);
  const whole = (axis) => (points.every((point) => Number.isInteger(point[axis])) ? 0 : undefined);
  const axis = (text) => ({
    title: { display: true, text, color: colours.muted },
    border: { color: colours["line-strong"] },
    grid: { color: colours.line, tickColor: "transparent" },
    ticks: { color: colours.muted, maxRotation: 0, maxTicksLimit: 7 },
  });
  const [x, y] = [axis(chart.x), axis(chart.y)];
  x.grid.display = false;
  if (bars) Object.assign(x.ticks, { maxTicksLimit: 20, autoSkipPadding: 8 });
  else Object.assign(x, { type: "linear", offset: points.length < FEW_POINTS }).ticks.precision = whole("x");
  Object.assign(y, { suggestedMin: Math.min(...bounds), suggestedMax: Math.max(...bounds) });
  y.ticks.precision = whole("y");
  if (chart.log) {
    Object.assign(y, { type: "logarithmic", min: 0.5 });
    y.afterBuildTicks = (scale) => (scale.ticks = scale.ticks.filter(({ value }) => Math.log10(value) % 1 === 0));
    y.ticks.callback = format;
  }
  const datasets = chart.series.map(({ name, points, tone }) => ({
    label: name,
    data: bars ? points.map((point) => ({ ...point, x: String(point.x) })) : points,
    borderColor: colours[tone],
    backgroundColor: colours[bars && tone === "muted" ? "line-strong" : tone],
    borderWidth: bars ? 0 : 2,
    borderRadius: 2,
    grouped: points.length === labels?.length,
    maxBarThickness: 48,
    pointRadius: points.length > FEW_POINTS ? 0 : 3,
  }));
  const legend = { color: colours.muted, usePointStyle: true, boxWidth: 7, boxHeight: 7 };
  return {
    type: chart.kind,
    data: { labels, datasets },
    plugins: [marks],
    options: {
      animation: false,
      locale: "en",
      maintainAspectRatio: false,
      interaction: { mode: "nearest", intersect: false, axis: bars ? "x" : "xy" },
      scales: { x, y },
      plugins: {
        marks: { cut: chart.cut, colour: colours.text, halo: colours.surface },
        legend: { display: datasets.length > 1, align: "end", labels: legend },
        tooltip: { displayColors: false, callbacks: { label: describePoint } },
      },
    },
  };
}

class DrawnChart extends HTMLElement {
  static observedAttributes = ["data-chart"];
  // In a shadow tree, the canvas is out of the way when a live page is morphed.
  #frame = this.attachShadow({ mode: "open" }).appendChild(document.createElement("div"));
  #canvas = this.#frame.appendChild(document.createElement("canvas"));
  #drawn;

  draw() {
    this.#drawn?.destroy();
    this.#frame.style.cssText = "position: relative; height: 100%";
    this.#drawn = new Chart(this.#canvas, configure(JSON.parse(this.dataset.chart), readColours(this.#frame)));
  }

  connectedCallback() {
    this.draw();
  }

  attributeChangedCallback() {
    if (this.#drawn) this.draw();
  }

  disconnectedCallback() {
    this.#drawn?.destroy();
    this.#drawn = undefined;
  }
}

Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
customElements.define("drawn-chart", DrawnChart);

const redrawAll = () => document.querySelectorAll("drawn-chart").forEach((chart) => chart.draw());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redrawAll);
new MutationObserver(redrawAll).observe(document.documentElement, { attributeFilter: ["data-theme"] });
