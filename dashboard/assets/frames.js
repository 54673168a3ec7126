// Asks for the page's frames one after another, draws them, and says when they have stopped coming.
(() => {
  const FRAME_MS = 180; // at most five or six frames a second
  const REST_MS = 20; // left between frames, so that a click always gets its turn
  const YIELD_MS = 150; // after a press, so that its answer does not wait behind a frame
  const DRAG_MS = 3000; // at most, so that a chart does not move under a drag
  const STALE_MS = 3500;
  const RETRY_MS = 2000;
  const powerctl = ((window.dash_clientside ??= {}).powerctl ??= {});
  const texts = {};
  let askedAt = 0;
  let drawnAt = 0;
  let waitingSince = 0;
  let heldUntil = 0;
  let downUntil = 0;
  let pressed = { at: 0, texts: {} };
  let reachedAt = 0;
  let latest = {};
  let timer;

  function askWhenFree() {
    if (document.hidden || performance.now() < heldUntil) later(askWhenFree, 40);
    else ask();
  }

  async function ask() {
    const at = (askedAt = performance.now());
    waitingSince ||= at;
    later(probe, RETRY_MS);
    const body = JSON.stringify({ asked: powerctl.asked(), before: latest });
    const answer = await powerctl.post("/frame", body).catch(() => null);
    if (answer?.frame && at === askedAt) waitingSince = 0;
    // Plotly drops a click if its chart is drawn again while the button is down.
    while (performance.now() < downUntil) await new Promise((go) => setTimeout(go, REST_MS));
    if (at !== askedAt) return; // the page has moved, and has asked again
    if (answer?.failure) powerctl.tell(answer.failure, "bad");
    if (!answer?.frame) {
      reachedAt = answer ? performance.now() : 0;
      return later(askWhenFree, RETRY_MS);
    }
    try {
      draw(answer);
    } finally {
      later(askWhenFree, Math.max(REST_MS, at + FRAME_MS - performance.now()));
    }
  }

  // While a frame is overdue, this tells a server that is slow to draw from one that hangs.
  async function probe() {
    const options = { cache: "no-store", signal: AbortSignal.timeout(RETRY_MS) };
    const waiting = timer;
    const reached = await fetch("/assets/icon.svg", options).then(() => true, () => false);
    reachedAt = reached ? performance.now() : 0;
    if (timer === waiting) later(probe, RETRY_MS / 4);
  }

  function later(action, wait_ms) {
    clearTimeout(timer);
    timer = setTimeout(action, wait_ms);
  }

  // A wall that has lost its server must not go on showing a site that holds.
  setInterval(() => {
    const now = performance.now();
    if (!waitingSince || now - waitingSince < STALE_MS) return;
    document.body.classList.add("offline");
    const age = Math.round((now - drawnAt) / 1000);
    document.getElementById("offline").textContent = `No answer from the dashboard for ${age} s. These figures are old.`;
  }, 250);

  function setTexts(texts) {
    for (const [pane, value] of Object.entries(texts)) {
      const [id, name] = pane.split(".");
      const element = document.getElementById(id);
      if (!element) continue;
      if (name.startsWith("--")) element.style.setProperty(name, value);
      else if (name.includes("-") || name === "href") element.getAttribute(name) === value || element.setAttribute(name, value);
      else if (element[name] !== value) element[name] = value;
    }
  }

  function draw(answer) {
    document.body.classList.toggle("offline", false);
    [latest, waitingSince, drawnAt] = [answer.frame, 0, performance.now()];
    // A frame that was asked for before the last press may not know of it yet.
    setTexts({ ...Object.assign(texts, answer.texts), ...(askedAt < pressed.at ? pressed.texts : {}) });
    const figures = {};
    for (const [pane, value] of Object.entries(answer.panes)) {
      const [id, name] = pane.split(".");
      if (name === "figure") figures[id] = value;
      else setProp(id, name, value);
    }
    powerctl.drawCharts(figures);
  }

  // Every change goes past all of Dash's components, so one that changes nothing is left out.
  function setProp(id, name, value) {
    if (name === "value") powerctl.shows(id, value);
    if (window.dash_component_api.getLayout(id).props[name] !== value) window.dash_clientside.set_props(id, { [name]: value });
  }

  powerctl.redraw = ask;

  // A server that is only slow to draw, as under a slow controller, can still be told to pause.
  powerctl.unreachable = () => document.body.classList.contains("offline") && reachedAt < waitingSince;

  powerctl.answered = (texts) => {
    pressed = { at: performance.now(), texts };
    setTexts(texts);
  };

  const hold = (asking_ms, drawing_ms) => () => {
    [heldUntil, downUntil] = [performance.now() + asking_ms, performance.now() + drawing_ms];
  };
  document.addEventListener("pointerdown", hold(DRAG_MS, DRAG_MS), true);
  for (const kind of ["pointerup", "pointercancel"]) document.addEventListener(kind, hold(YIELD_MS, 0), true);
})();
