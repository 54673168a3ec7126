// Sends the buttons' presses to the server one at a time, so that none is lost or overtaken.
(() => {
  const DOUBLE_MS = 500;
  const PATIENCE_MS = 120_000;
  const powerctl = ((window.dash_clientside ??= {}).powerctl ??= {});
  let queue = Promise.resolve();
  let last = {};

  powerctl.tell = (text, tone) => {
    document.getElementById("message-text").textContent = text;
    document.getElementById("message").className = text ? tone : "";
  };

  powerctl.told = ([text, tone]) => powerctl.tell(text, tone);

  // It is rejected if no answer comes.
  powerctl.post = async (path, body) => {
    const request = { method: "POST", headers: { "Content-Type": "application/json" }, body };
    return (await fetch(path, { ...request, signal: AbortSignal.timeout(PATIENCE_MS) })).json();
  };

  async function deliver(name, body) {
    try {
      const { message, tone, go, texts } = await powerctl.post(`/act/${name}`, body);
      if (texts) powerctl.answered(texts);
      if (go) powerctl.go(go);
      powerctl.tell(message, tone);
    } catch {
      powerctl.tell("The dashboard did not answer, so that may not have been done.", "bad");
    }
  }

  powerctl.send = (name, argument, typed) => {
    const body = JSON.stringify({ argument, typed, source: powerctl.place().run });
    queue = queue.then(() => deliver(name, body));
  };

  function press(button, { detail, timeStamp }) {
    const { act, argument, clears, once } = button.dataset;
    if (powerctl.unreachable()) {
      return powerctl.tell("That was not sent, because the dashboard does not answer.", "bad");
    }
    const fields = [...(button.closest("[data-form]")?.querySelectorAll("input[name]") ?? [])];
    const typed = Object.fromEntries(fields.map((each) => [each.name, each.value]));
    const body = JSON.stringify({ argument, typed });
    const emptied = clears && fields.every((each) => !each.value);
    const again = button === last.button && (emptied || body === last.body) && timeStamp - last.at < DOUBLE_MS;
    if (once && (detail > 1 || again)) return;
    last = { button, body, at: timeStamp };
    // An empty field shows the value in force.
    for (const id of clears?.split(" ") ?? []) window.dash_clientside.set_props(id, { value: "" });
    powerctl.send(act, argument, typed);
  }

  document.addEventListener("click", (event) => {
    const button = event.target.closest("[data-act]");
    if (button) press(button, event);
  });
  document.addEventListener("keydown", (event) => {
    const form = event.key === "Enter" && event.target.matches("input[name]") && event.target.closest("[data-form]");
    if (form && !event.repeat) press(form.querySelector("[data-act]"), event);
  });
})();
