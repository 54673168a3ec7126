// The address holds what the page shows. Controls write to it, and everything is drawn from it.
(() => {
  const powerctl = ((window.dash_clientside ??= {}).powerctl ??= {});
  const setProps = (id, props) => window.dash_clientside.set_props(id, props);
  const context = () => window.dash_clientside.callback_context;
  let place = {};

  function href({ view, ...keys }) {
    const query = new URLSearchParams(Object.entries(keys).filter(([, value]) => value !== null));
    return `#${view}${query.size ? "?" : ""}${query.toString().replace(/%(2F|3A|2C)/g, decodeURIComponent)}`;
  }

  function screen() {
    const type_px = Math.round(0.88 * parseFloat(getComputedStyle(document.body).fontSize));
    return { type_px, width_px: document.querySelector("main").clientWidth };
  }

  powerctl.place = () => place;

  powerctl.go = (changes) => {
    const to = href({ ...place, ...changes });
    if (to !== href(place)) location.hash = to;
  };

  powerctl.arrive = (hash, first) => {
    const names = context().outputs_list.filter((each) => each.property === "hidden").map((each) => each.id.slice(5));
    const [name, ...query] = location.hash.slice(1).split("?");
    const before = place;
    place = { ...Object.fromEntries(new URLSearchParams(query.join("?"))), view: names.includes(name) ? name : first };
    document.body.dataset.view = place.view;
    for (const view of names) {
      const tab = document.getElementById(`tab-${view}`);
      tab.setAttribute("href", href({ ...place, view }));
      tab.setAttribute("aria-current", view === place.view);
    }
    if (before.run !== place.run || before.window !== place.window) powerctl.unzoom();
    return [place, screen(), ...names.map((view) => view !== place.view)];
  };

  // A frame sets the controls too, to what the address says or else to their usual values.
  powerctl.choose = (...values) => {
    const [keys, frame] = [JSON.parse(document.body.dataset.controls), values.at(-1)];
    const changes = {};
    for (const { prop_id, value } of context().triggered) {
      const key = keys[prop_id.split(".")[0]];
      const drawn = String(frame?.values[key] ?? "");
      const moving = (frame?.asked.place[key] ?? null) !== (place[key] ?? null);
      if (String(value ?? "") !== drawn || moving) changes[key] = value == null ? null : String(value);
    }
    if ("batch" in changes) Object.assign(changes, { page: null, sort: null });
    powerctl.go(changes);
  };

  powerctl.unzoom = () => {
    const button = document.getElementById("unzoom");
    if (!button.hidden) button.click();
  };

  powerctl.zoom = () => {
    const { prop_id, value } = context().triggered[0];
    if (!prop_id.endsWith("relayoutData")) return [null, true];
    const span = [value?.["xaxis.range[0]"], value?.["xaxis.range[1]"]];
    if (span.includes(undefined)) throw window.dash_clientside.PreventUpdate;
    return [span, false];
  };

  document.addEventListener("click", ({ target, detail }) => detail === 2 && target.closest(".chart") && powerctl.unzoom());
  window.addEventListener("resize", () => setProps("screen", { data: screen() }));
})();
