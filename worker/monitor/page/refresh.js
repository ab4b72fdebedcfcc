async function refresh() {
  let fresh = null;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(10000) });
    fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
  } catch {}
  document.getElementById("offline").hidden = Boolean(fresh);
  if (fresh && getSelection().isCollapsed) {
    const focused = [...document.links].indexOf(document.activeElement);
    const scrolled = [...document.querySelectorAll(".wide")].map((each) => each.scrollLeft);
    document.querySelector("main").replaceWith(fresh);
    document.links[focused]?.focus({ preventScroll: true });
    document.querySelectorAll(".wide").forEach((each, at) => (each.scrollLeft = scrolled[at] ?? 0));
  }
  setTimeout(refresh, 2000);
}
setTimeout(refresh, 2000);
