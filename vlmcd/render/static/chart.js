// <vl-chart figure="JSON">: a Plotly chart that is drawn once it has room, updated in place when its
// attribute changes, and coloured from the page's design tokens.
(() => {
  if (customElements.get("vl-chart")) return;

  let loading;
  function plotly() {
    if (window.Plotly) return window.Plotly;
    loading ??= new Promise((resolve) => {
      const script = Object.assign(document.createElement("script"), { src: "vlmcd/plotly.js" });
      script.onload = () => resolve(window.Plotly);
      document.head.append(script);
    });
    return loading;
  }

  const axis = {
    automargin: true,
    fixedrange: true,
    zeroline: false,
    gridcolor: "var(--vl-line)",
    ticklabelstandoff: 6,
    title: { standoff: 8, font: { size: 12 } },
  };
  const look = {
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    margin: { l: 8, r: 8, t: 8, b: 8 },
    barcornerradius: 3,
    showlegend: false,
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom" },
    hoverlabel: { bgcolor: "var(--vl-surface)", font: { color: "var(--vl-ink)" }, namelength: -1 },
    xaxis: axis,
    yaxis: axis,
  };
  // Plotly's own rules are in the document, and do not reach into a shadow root.
  const inside = `<style>:host{display:block}.plot{height:100%}.main-svg{position:absolute;top:0;left:0;
    pointer-events:none}.draglayer{pointer-events:all}.main-svg svg{overflow:visible}</style>
    <i hidden></i><div class="plot"></div>`;
  const charts = new Set();
  function drawAll() {
    for (const chart of charts) chart.draw();
  }
  const resized = new ResizeObserver((entries) => {
    for (const { target } of entries) target.draw();
  });
  const themed = new MutationObserver(drawAll);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);

  class Chart extends HTMLElement {
    static observedAttributes = ["figure"];

    constructor() {
      super();
      // A shadow root keeps the drawing out of the way when the HTML around it is patched.
      this.attachShadow({ mode: "open" }).innerHTML = inside;
      [this.probe, this.plot] = this.shadowRoot.querySelectorAll("i, div");
    }

    connectedCallback() {
      charts.add(this);
      resized.observe(this);
      themed.observe(document.body, { attributeFilter: ["class"] });
    }

    disconnectedCallback() {
      charts.delete(this);
      resized.unobserve(this);
      window.Plotly?.purge(this.plot);
      this.drawn = null;
    }

    attributeChangedCallback() {
      this.draw();
    }

    colour(token) {
      this.probe.style.color = token;
      return getComputedStyle(this.probe).color;
    }

    parse(json) {
      const isToken = (value) => typeof value === "string" && /^var\(--vl-[a-z-]+\)$/.test(value);
      return JSON.parse(json, (_, value) => (isToken(value) ? this.colour(value) : value));
    }

    // Plotly takes longer than all the rest of a result, so it waits until that has been painted.
    async draw() {
      if (this.waiting) return;
      this.waiting = true;
      await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
      this.waiting = false;
      if (!this.clientWidth) return;
      const Plotly = await plotly();
      const [figure, width, height] = [this.getAttribute("figure"), this.clientWidth, this.clientHeight];
      const size = width < 400 && height > 200 ? 10 : 13; // on a phone, the bars' labels would overlap
      const font = { family: getComputedStyle(this).fontFamily, size, color: this.colour("var(--vl-muted)") };
      const state = [figure, width, height, font.color].join();
      if (!width || state === this.drawn) return;
      this.drawn = state;
      const { data, layout } = this.parse(figure);
      const template = { layout: { ...this.parse(JSON.stringify(look)), font } };
      Plotly.react(this.plot, data, { ...layout, template, width, height }, { displayModeBar: false });
    }
  }
  customElements.define("vl-chart", Chart);
})();
