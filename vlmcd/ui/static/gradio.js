// Every use in JavaScript of Gradio's own HTML and undocumented values. See ui/gradio_internals.py.

const gradio = {
  NO_CHANGE: { __type__: "update" }, // returned from an event's script, it leaves the output as it is

  fileData: (path, url) => ({ path, url, meta: { _type: "gradio.FileData" } }),

  switchTheme: () => document.body.classList.toggle("dark"),

  unfold: (accordion) => accordion.querySelector(":scope > button:not(.open)")?.click(),

  openTab(name) {
    document.querySelector(`#tabs [role=tab][data-tab-id="${name}"]`)?.click();
    window.scrollTo(0, 0);
  },

  // On a ZeroGPU Space, the Hub's page around ours says whose quota a job uses. Gradio asks in the same way.
  quotaHeaders() {
    if (!window.supports_zerogpu_headers || window.parent === window) return {};
    return new Promise((resolve) => {
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = ({ data }) => resolve(data);
      window.parent.postMessage("zerogpu-headers", "https://huggingface.co", [port2]);
    });
  },
};
