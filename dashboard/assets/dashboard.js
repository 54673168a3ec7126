// What the page does by itself: pacing its frames, tabs, zoom, theme, and the size of uploads.
(() => {
  const FRAME_MS = 180; // at most five or six frames a second
  const REST_MS = 20; // left between frames, so that a click always gets its turn
  const YIELD_MS = 150; // after a press, so that its answer does not wait behind a frame
  const DRAG_MS = 3000; // at most, so that a chart does not move under a drag
  const RETRY_MS = 4000;
  const setProps = (id, props) => window.dash_clientside.set_props(id, props);
  const typePx = () => Math.round(0.88 * parseFloat(getComputedStyle(document.body).fontSize));
  let askedAt = 0;
  let heldUntil = 0;
  let timer;

  function ask() {
    if (document.hidden || performance.now() < heldUntil) return later(ask, 40);
    askedAt = performance.now();
    setProps("tick", { data: askedAt });
    later(askAgain, RETRY_MS);
  }

  // A wall that has lost its server must not go on showing a site that holds.
  async function askAgain() {
    const reached = await fetch("/assets/icon.svg", { cache: "no-store" }).then(() => true, () => false);
    document.body.classList.toggle("offline", !reached);
    if (reached && !document.querySelector("#log[data-dash-is-loading]")) ask();
    else later(askAgain, RETRY_MS);
  }

  function later(action, wait_ms) {
    clearTimeout(timer);
    timer = setTimeout(action, wait_ms);
  }

  function tell(text, tone) {
    setProps("message-text", { children: text });
    setProps("message", { className: tone });
  }

  const powerctl = {
    drawn(frame) {
      document.body.classList.remove("offline");
      for (const [id, attributes] of Object.entries(frame?.texts ?? {})) {
        const element = document.getElementById(id);
        for (const [name, value] of Object.entries(attributes)) {
          if (element[name] !== value) element[name] = value;
        }
      }
      later(ask, Math.max(REST_MS, askedAt + FRAME_MS - performance.now()));
    },

    showView(hash) {
      const outputs = window.dash_clientside.callback_context.outputs_list;
      const names = outputs.filter((each) => each.property === "hidden").map((each) => each.id.slice(5));
      const view = names.find((name) => `#${name}` === hash) ?? names[0];
      document.body.dataset.view = view;
      return [view, typePx(), ...names.map((name) => name !== view), ...names.map((name) => String(name === view))];
    },

    zoom() {
      const { prop_id, value } = window.dash_clientside.callback_context.triggered[0];
      if (!prop_id.endsWith("relayoutData")) return [null, true];
      const span = [value?.["xaxis.range[0]"], value?.["xaxis.range[1]"]];
      if (span.includes(undefined)) throw window.dash_clientside.PreventUpdate;
      return [span, false];
    },
  };
  window.dash_clientside = { ...window.dash_clientside, powerctl };

  const root = document.documentElement;
  root.style.colorScheme = localStorage.getItem("theme") ?? "";
  document.addEventListener("click", ({ target, detail }) => {
    if (target.id === "dismiss") tell("", "");
    if (detail === 2 && target.closest(".chart")) document.getElementById("unzoom").click();
    if (target.id === "theme") {
      const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
      root.style.colorScheme = (root.style.colorScheme || system) === "dark" ? "light" : "dark";
      localStorage.setItem("theme", root.style.colorScheme);
    }
  });
  const hold = (ms) => () => (heldUntil = performance.now() + ms);
  document.addEventListener("pointerdown", hold(DRAG_MS), true);
  for (const kind of ["pointerup", "pointercancel"]) document.addEventListener(kind, hold(YIELD_MS), true);
  document.addEventListener("toggle", ({ target }) => {
    for (const other of document.querySelectorAll("details[open]")) other.open = other === target || !target.open;
  }, true);
  window.addEventListener("resize", () => setProps("type-size", { data: typePx() }));
  document.addEventListener("keydown", ({ key }) => key === "Escape" && tell("", ""));
  document.addEventListener("animationend", ({ target }) => target.id === "message" && tell("", ""));

  // The server has the same limit. This spares the browser from reading a huge file first.
  for (const kind of ["change", "drop"]) {
    window.addEventListener(kind, (event) => {
      const files = [...((event.dataTransfer ?? event.target).files ?? [])];
      if (files.reduce((sum, file) => sum + file.size, 0) > Number(document.body.dataset.uploadBytes)) {
        event.preventDefault();
        event.stopImmediatePropagation();
        tell(document.body.dataset.tooLarge, "bad");
      }
    }, true);
  }
})();
