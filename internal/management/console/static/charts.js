// Draws each figure.chart from its data-points, and again after every update.
"use strict";
{
  const plots = new Map(); // by the element drawn in
  const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
  const full = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });

  // A tick says no more than tells it from the next.
  const clock = (_, ticks, __, ___, apart) => {
    const day = { month: "short", day: "numeric" };
    const parts = apart >= 86400 ? day : { hour: "2-digit", minute: "2-digit", hourCycle: "h23", ...(apart < 60 && { second: "2-digit" }) };
    return ticks.map((seconds) => {
      const time = new Date(seconds * 1000);
      return time.toLocaleString([], apart >= 3600 && time.getHours() === 0 ? day : parts);
    });
  };

  const bytes = (n) => {
    const power = Math.max(0, Math.min(4, Math.floor(Math.log2(n) / 10)));
    return `${full.format(n / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
  };
  const steps = (base, factors) => Array.from({ length: 50 }, (_, i) => factors.map((f) => f * base ** i)).flat();
  const units = {
    rate: { tick: compact.format, value: (n) => `${full.format(n)}/s` },
    count: { tick: compact.format, value: full.format, incrs: steps(10, [1, 2, 5]).slice(0, 45) },
    bytes: { tick: bytes, value: bytes, incrs: steps(2, [1]), size: 60 },
    ms: { tick: (n) => `${compact.format(n)} ms`, value: (n) => `${n.toFixed(2)} ms`, size: 56 },
  };

  const create = (figure, holder, data) => {
    const unit = units[figure.dataset.unit];
    const style = getComputedStyle(holder);
    const axis = { stroke: style.color, font: `11px ${style.fontFamily}`, ticks: { show: false }, gap: 6 };

    // The legend shows the values under the pointer, and otherwise the latest.
    const showValues = ({ cursor: { idx }, data }) => figure.querySelectorAll(".legend b").forEach((b, i) => {
      const value = data[i + 1][idx];
      const text = idx == null ? b.dataset.now : value == null ? "–" : unit.value(value);
      if (b.textContent !== text) b.textContent = text;
    });

    return new uPlot({
      width: holder.clientWidth,
      height: holder.clientHeight,
      padding: [10, 22, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false }, sync: { key: "time" } },
      hooks: { setCursor: [showValues] },
      scales: {
        x: { range: ({ data: [times] }) => [Math.min(times[0], times.at(-1) - 60), times.at(-1)] },
        y: { range: (_, __, most) => [0, most * 1.15 || 1] },
      },
      axes: [
        { ...axis, size: 24, space: 90, grid: { show: false }, values: clock },
        { ...axis, size: unit.size ?? 44, space: 28, grid: { stroke: style.outlineColor, width: 1 }, values: (_, ticks) => ticks.map(unit.tick), ...(unit.incrs && { incrs: unit.incrs }) },
      ],
      series: [{}, ...[...figure.querySelectorAll(".legend i")].map((swatch, nth) => {
        const colour = getComputedStyle(swatch).color;
        // A point with no neighbour would otherwise be invisible.
        const alone = ({ data }, line) => data[line].flatMap((v, i, all) => (v != null && all[i - 1] == null && all[i + 1] == null ? [i] : []));
        const dash = nth === 2 ? [5, 5] : []; // the third line often lies on the second
        return { stroke: colour, fill: colour.replace("rgb(", "rgba(").replace(")", ", 0.07)"), width: 1.75, dash, points: { show: false, filter: alone, size: 5, fill: colour } };
      })],
    }, data, holder);
  };

  const resizer = new ResizeObserver((changes) => {
    for (const { target } of changes) plots.get(target)?.setSize({ width: target.clientWidth, height: target.clientHeight });
  });

  const draw = (afresh) => {
    for (const [holder, plot] of plots) {
      if (holder.isConnected && !afresh) continue;
      resizer.unobserve(holder);
      plot.destroy();
      plots.delete(holder);
    }
    for (const figure of document.querySelectorAll("figure.chart")) {
      const holder = figure.querySelector(".plot");
      const data = JSON.parse(figure.dataset.points);
      if (plots.has(holder)) {
        plots.get(holder).setData(data);
      } else {
        plots.set(holder, create(figure, holder, data));
        resizer.observe(holder);
      }
    }
  };

  document.addEventListener("leveret:updated", () => draw(false));
  document.addEventListener("leveret:theme", () => draw(true));
  draw(false);
}
