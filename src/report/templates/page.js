// A link into a fold opens it.
function reveal(hash) {
  const fold = document.getElementById(decodeURIComponent(hash.slice(1)))?.closest("details");
  if (fold) fold.open = true;
}
addEventListener("click", (event) => reveal(event.target.closest("a[href^='#']")?.hash ?? ""));
reveal(location.hash);

// Paper has no folds.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  folded.forEach((fold) => (fold.open = true));
});
addEventListener("afterprint", () => folded.forEach((fold) => (fold.open = false)));

// Whatever is wider than its frame says so.
const frames = new ResizeObserver((changes) => {
  for (const { target } of changes) target.parentElement.classList.toggle("wide", target.scrollWidth > target.clientWidth + 1);
});
document.querySelectorAll(".scroll").forEach((frame) => frames.observe(frame));

for (const link of document.querySelectorAll("a[download$='.svg']:not([href])")) {
  const drawing = new XMLSerializer().serializeToString(link.closest("figure").querySelector("svg"));
  link.href = "data:image/svg+xml," + encodeURIComponent(drawing);
}
