// The address holds what the page shows. Controls write to it, and everything is drawn from it.
(() => {
  const powerctl = ((window.dash_clientside ??= {}).powerctl ??= {});
  const context = () => window.dash_clientside.callback_context;
  const shown = {}; // by control, the value that it was last known to have
  let place = {};
  let zoom = null;
  let screen;
  let firstView;

  function href({ view, ...keys }) {
    const query = new URLSearchParams(Object.entries(keys).filter(([, value]) => value !== null));
    return `#${view}${query.size ? "?" : ""}${query.toString().replace(/%(2F|3A|2C)/g, decodeURIComponent)}`;
  }

  function measure() {
    const type_px = Math.round(0.88 * parseFloat(getComputedStyle(document.body).fontSize));
    screen = { type_px, width_px: document.querySelector("main").clientWidth };
  }

  powerctl.place = () => place;
  powerctl.asked = () => ({ place, zoom, screen });

  powerctl.go = (changes) => {
    const to = href({ ...place, ...changes });
    if (to !== href(place)) location.hash = to;
  };

  function arrive() {
    const names = [...document.querySelectorAll(".view")].map((each) => each.id.replace("view-", ""));
    const [name, ...query] = location.hash.slice(1).split("?");
    const before = place;
    place = { ...Object.fromEntries(new URLSearchParams(query.join("?"))), view: names.includes(name) ? name : firstView };
    document.body.dataset.view = place.view;
    for (const view of names) {
      const tab = document.getElementById(`tab-${view}`);
      tab.setAttribute("href", href({ ...place, view }));
      tab.setAttribute("aria-current", view === place.view);
      document.getElementById(`view-${view}`).hidden = view !== place.view;
    }
    measure();
    powerctl.zoom(before.run === place.run && before.window === place.window ? zoom : null);
  }

  // Dash calls this once it has built the page.
  powerctl.open = (view) => {
    firstView = view;
    window.addEventListener("hashchange", arrive);
    window.addEventListener("resize", measure);
    arrive();
  };

  // A frame sets the controls too, to what the address says or else to their usual values.
  // Dash reports that some time later, and it must not be taken for the user's choice.
  powerctl.shows = (id, value) => (shown[id] = String(value ?? ""));

  powerctl.choose = () => {
    const keys = JSON.parse(document.body.dataset.controls);
    const changes = {};
    for (const { prop_id, value } of context().triggered) {
      const [id] = prop_id.split(".");
      if (shown[id] === String(value ?? "")) continue;
      powerctl.shows(id, value);
      changes[keys[id]] = value == null ? null : String(value);
    }
    if ("batch" in changes) Object.assign(changes, { page: null, sort: null });
    powerctl.go(changes);
  };

  // The span is null to leave the zoom.
  powerctl.zoom = (span) => {
    zoom = span;
    document.getElementById("unzoom").hidden = !zoom;
    powerctl.redraw();
  };

  document.addEventListener("click", ({ target, detail }) => {
    if (zoom && (target.id === "unzoom" || (detail === 2 && target.closest(".chart")))) powerctl.zoom(null);
  });
})();
