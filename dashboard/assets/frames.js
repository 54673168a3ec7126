// Paces the page's frames, sets their texts, and says when they have stopped coming.
(() => {
  const FRAME_MS = 180; // at most five or six frames a second
  const GLANCE_MS = 100; // between two looks at the stamp of a run that stands still
  const REST_MS = 20; // left between frames, so that a click always gets its turn
  const YIELD_MS = 150; // after a press, so that its answer does not wait behind a frame
  const DRAG_MS = 3000; // at most, so that a chart does not move under a drag
  const STALE_MS = 3500;
  const RETRY_MS = 2000;
  const powerctl = ((window.dash_clientside ??= {}).powerctl ??= {});
  let askedAt = 0;
  let drawnAt = 0;
  let waitingSince = 0;
  let heldUntil = 0;
  let pressed = { at: 0, texts: {} };
  let reachedAt = 0;
  let latest;
  let timer;

  function ask() {
    if (document.hidden || performance.now() < heldUntil) return later(ask, 40);
    askedAt = performance.now();
    waitingSince ||= askedAt;
    window.dash_clientside.set_props("tick", { data: askedAt });
    later(askAgain, RETRY_MS);
  }

  // Until `until`, a frame is needed only if the run's stamp has changed.
  async function rest(frame, until) {
    if (document.hidden || performance.now() >= until) return ask();
    waitingSince ||= performance.now();
    const query = new URLSearchParams({ run: frame.asked.place.run ?? "" });
    const options = { cache: "no-store", signal: AbortSignal.timeout(RETRY_MS) };
    const stamp = await fetch(`/stamp?${query}`, options).then((answer) => answer.json()).catch(() => null);
    if (frame !== latest) return;
    if (stamp !== frame.stamp) return ask();
    [waitingSince, drawnAt] = [0, performance.now()];
    later(() => rest(frame, until), GLANCE_MS);
  }

  // It asks again only when the server is back, and has no frame of this page in hand.
  async function askAgain() {
    const options = { cache: "no-store", signal: AbortSignal.timeout(RETRY_MS) };
    const since = waitingSince;
    const reached = await fetch("/assets/icon.svg", options).then(() => true, () => false);
    reachedAt = reached ? performance.now() : 0;
    if (since !== waitingSince) return;
    if (reached && !document.querySelector("#log[data-dash-is-loading]")) ask();
    else later(askAgain, RETRY_MS / 4);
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

  powerctl.drawn = (frame) => {
    if (!frame) return;
    document.body.classList.remove("offline");
    [latest, waitingSince, drawnAt] = [frame, 0, performance.now()];
    // A frame that was asked for before the last press may not know of it yet.
    setTexts({ ...frame.texts, ...(frame.tick < pressed.at ? pressed.texts : {}) });
    const until = drawnAt + 1000 * frame.rest_s;
    later(() => rest(frame, until), Math.max(REST_MS, askedAt + FRAME_MS - drawnAt));
  };

  // A server that is only slow to draw, as under a slow controller, can still be told to pause.
  powerctl.unreachable = () => document.body.classList.contains("offline") && reachedAt < waitingSince;

  powerctl.answered = (texts) => {
    pressed = { at: performance.now(), texts };
    setTexts(texts);
  };

  const hold = (ms) => () => (heldUntil = performance.now() + ms);
  document.addEventListener("pointerdown", hold(DRAG_MS), true);
  for (const kind of ["pointerup", "pointercancel"]) document.addEventListener(kind, hold(YIELD_MS), true);
})();
