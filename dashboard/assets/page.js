// The page's small habits: its theme, its messages, its folds, and the size of uploads.
(() => {
  const tell = (text, tone) => window.dash_clientside.powerctl.tell(text, tone);
  const root = document.documentElement;
  root.style.colorScheme = localStorage.getItem("theme") ?? "";
  document.addEventListener("click", ({ target }) => {
    if (target.id === "dismiss") tell("");
    if (target.id === "theme") {
      const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
      root.style.colorScheme = (root.style.colorScheme || system) === "dark" ? "light" : "dark";
      localStorage.setItem("theme", root.style.colorScheme);
    }
  });
  document.addEventListener("keydown", ({ key }) => key === "Escape" && tell(""));
  document.addEventListener("animationend", ({ target }) => target.id === "message" && tell(""));

  // An open list has its focus on the chosen option, where typing would do nothing.
  document.addEventListener("keydown", ({ key, target }) => {
    if (/^\S$/.test(key)) target.closest(".dash-dropdown-content")?.querySelector("input[type=search]")?.focus();
  });

  // One fold is open at a time, and it stays in sight as its fields come and go.
  const inSight = new ResizeObserver(([{ target }]) => target.open && target.scrollIntoView({ block: "nearest" }));
  document.addEventListener("toggle", ({ target }) => {
    if (!target.open) return;
    for (const other of document.querySelectorAll("details[open]")) other.open = other === target;
    inSight.disconnect();
    inSight.observe(target);
  }, true);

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
