// Draws the topology from its data-graph. dagre places the nodes and the edges.
"use strict";
{
  const drawing = document.getElementById("drawing");
  const ruler = document.createElement("canvas").getContext("2d");
  const { fontFamily } = getComputedStyle(drawing);
  const mono = getComputedStyle(drawing).getPropertyValue("--mono");
  const smallest = 0.75; // below this scale the text is hard to read, so the drawing scrolls
  let drawn;

  const add = (parent, name, attributes, text) => {
    const element = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", name));
    for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
    if (text) element.textContent = text;
    return element;
  };

  // A long name goes on in further lines, since two may differ anywhere. It breaks after a separator where it can.
  const wrap = (text, font, room) => {
    ruler.font = font;
    const widthOf = (line) => ruler.measureText(line).width;
    const splitAt = (parts, places) => parts.flatMap((part) => (widthOf(part) > room ? part.split(places) : [part]));
    const words = [/(?<=\s)/u, /(?<=[._:/-])/u, /(?:)/u].reduce(splitAt, [text]);
    const lines = [""];
    for (const word of words) {
      if (widthOf(lines.at(-1) + word) > room) lines.push(word);
      else lines[lines.length - 1] += word;
    }
    return { lines, width: Math.max(...lines.map(widthOf)) };
  };

  const addLines = (parent, { x, y, ...attributes }, lines, leading) => {
    const text = add(parent, "text", { ...attributes, "text-anchor": "middle" });
    lines.forEach((line, i) => add(text, "tspan", { x, y: y + i * leading }, line));
  };

  const layOut = ({ nodes, edges }) => {
    const g = new dagre.graphlib.Graph({ multigraph: true });
    g.setGraph({ rankdir: "LR", nodesep: 14, edgesep: 8, ranksep: 44, marginx: 20, marginy: 20 });
    nodes.forEach((node, i) => {
      const name = wrap(node.label, `550 13px ${fontFamily}`, 190);
      const detail = wrap(node.detail, `11px ${fontFamily}`, Infinity);
      g.setNode(`n${i}`, { node, name, detail, width: Math.max(name.width, detail.width, 50) + 28, height: 26 + 16 * name.lines.length });
    });
    edges.forEach((edge, i) => {
      const [first = "", ...others] = edge.labels ?? [];
      const label = wrap(others.length ? `${first} +${others.length}` : first, `11px ${mono}`, 150);
      g.setEdge(`n${edge.from}`, `n${edge.to}`, { edge, lines: label.lines, width: label.width + 6, height: 14 * label.lines.length, labelpos: "c", weight: edge.dashed ? 1 : 3 }, `e${i}`);
    });
    dagre.layout(g);
    return g;
  };

  // How far the widest node of each column reaches from its centre.
  const columnsOf = (g) => {
    const reach = new Map();
    for (const { x, width } of g.nodes().map((id) => g.node(id))) reach.set(x, Math.max(width / 2, reach.get(x) ?? 0));
    return reach;
  };

  // An edge that runs with the flow leaves and enters at the middle of a side. It is level
  // within a column, or it would pass behind a wider node and seem to come from that.
  const curve = (from, to, points, columns) => {
    if (from.x >= to.x) return points.map((p, i) => `${i ? "L" : "M"}${p.x},${p.y}`).join("");
    const across = ({ x, y }) => (columns.has(x) ? [{ x: x - columns.get(x), y }, { x: x + columns.get(x), y }] : [{ x, y }]);
    const stops = [
      { x: from.x + from.width / 2, y: from.y }, { x: from.x + columns.get(from.x), y: from.y },
      ...points.slice(1, -1).flatMap(across),
      { x: to.x - columns.get(to.x) - 7, y: to.y }, { x: to.x - to.width / 2 - 6, y: to.y },
    ];
    return stops.map((p, i) => {
      const last = stops[i - 1];
      return last ? `C${(last.x + p.x) / 2},${last.y} ${(last.x + p.x) / 2},${p.y} ${p.x},${p.y}` : `M${p.x},${p.y}`;
    }).join("");
  };

  const drawEdge = (svg, g, ends, columns) => {
    const { edge, lines, points, x, y, width, height } = g.edge(ends);
    const [from, to] = [g.node(ends.v), g.node(ends.w)];
    // The line is level under its label.
    const level = points.flatMap((p) => (from.x < to.x && p.x === x && p.y === y ? [{ x: x - width / 2, y }, { x: x + width / 2, y }] : [p]));
    const group = add(svg, "g", { class: `edge${edge.lit ? " lit" : ""}${edge.dashed ? " dashed" : ""}` });
    add(group, "title", {}, edge.labels?.join(", ") ?? "");
    add(group, "path", { d: curve(from, to, level, columns), "marker-end": `url(#${edge.lit ? "lit-arrow" : "arrow"})` });
    if (!lines[0]) return;
    add(group, "rect", { x: x - width / 2, y: y - height / 2, width, height, rx: 3 });
    addLines(group, { x, y: y - height / 2 + 11 }, lines, 14);
  };

  const drawNode = (svg, { node, name, detail, x, y, width, height }) => {
    // From this page, ".." is the prefix under which a proxy may serve the console.
    const link = add(svg, "a", { href: ".." + node.link, class: `node ${node.kind}${node.lit ? " lit" : ""}${node.focus ? " focus" : ""}` });
    add(link, "title", {}, node.label);
    add(link, "rect", { x: x - width / 2, y: y - height / 2, width, height, rx: node.kind === "exchange" ? 21 : 6 });
    addLines(link, { x, y: y - height / 2 + 19 }, name.lines, 16);
    addLines(link, { x, y: y + height / 2 - 8, class: "detail" }, detail.lines, 0);
  };

  const draw = () => {
    const source = drawing.parentElement?.dataset.graph;
    if (!source || source === drawn) return;
    drawn = source;
    const graph = JSON.parse(source);
    drawing.replaceChildren();
    if (graph.nodes.length === 0) return;

    const g = layOut(graph);
    const { width, height } = g.graph();
    const scale = Math.max(smallest, Math.min(1, (drawing.clientWidth - 16) / width));
    const lit = graph.nodes.some((node) => node.lit);
    const svg = add(drawing, "svg", { viewBox: `0 0 ${width} ${height}`, width: width * scale, height: height * scale, class: lit ? "traced" : "" });
    for (const id of ["arrow", "lit-arrow"]) {
      const marker = add(svg, "marker", { id, markerUnits: "userSpaceOnUse", markerWidth: 8, markerHeight: 8, refX: 2, refY: 4, orient: "auto" });
      add(marker, "path", { d: "M0 0 8 4 0 8z" });
    }
    const litLast = (a, b) => Number(g.edge(a).edge.lit) - Number(g.edge(b).edge.lit);
    const columns = columnsOf(g);
    for (const ends of g.edges().sort(litLast)) drawEdge(svg, g, ends, columns);
    for (const id of g.nodes()) drawNode(svg, g.node(id));

    const centre = g.nodes().map((id) => g.node(id)).findLast(({ node }) => (lit ? node.lit : node.focus));
    if (centre) drawing.scrollTo(centre.x * scale - drawing.clientWidth / 2, centre.y * scale - drawing.clientHeight / 2);
  };

  // Back may bring the page back as it was left, which is with the next virtual host chosen.
  addEventListener("pageshow", () => document.getElementById("find").reset());

  document.addEventListener("leveret:updated", draw);
  draw();
}
