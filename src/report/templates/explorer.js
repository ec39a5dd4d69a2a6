// Looks up what was computed for each position of the controls; nothing is calculated here.
const byId = (id) => document.getElementById(id);
const values = JSON.parse(byId("explorer").dataset.values);
const [xi, rule, posterior] = ["xi", "rule", "posterior"].map(byId);
let target = values.posteriors[0];

function element(tag, text) {
  const made = document.createElement(tag);
  made.textContent = text;
  return made;
}

function bar(source, [mass, text]) {
  const made = element("div", "");
  made.className = "bar";
  made.title = source.label;
  made.style.width = 100 * (mass ?? 0) + "%";
  made.style.background = source.colour;
  return [made, element("span", text)];
}

// Each posterior has its own ξ in use, and the slider stays on that if it was on it.
function follow(chosen) {
  const place = xi.valueAsNumber === target.used ? chosen.used : chosen.xi.indexOf(target.xi[xi.valueAsNumber]);
  xi.max = chosen.xi.length - 1;
  xi.value = place;
  target = chosen;
}

function draw() {
  if (target !== values.posteriors[posterior.selectedIndex]) follow(values.posteriors[posterior.selectedIndex]);
  const candidate = values.rules[rule.selectedIndex];
  const at = target.rules[rule.selectedIndex][xi.valueAsNumber];
  const row = (name, c) => [element("b", name), ...bar(target, target.bars[c]), ...bar(candidate, at.bars[c])];
  byId("bars").replaceChildren(...values.clusters.flatMap(row));
  byId("xi-value").value = target.xi[xi.valueAsNumber];
  xi.setAttribute("aria-valuetext", target.xi[xi.valueAsNumber]);
  byId("kl").value = at.kl;
}

rule.append(...values.rules.map((source) => element("option", source.label)));
posterior.append(...values.posteriors.map((source) => element("option", source.label)));
rule.selectedIndex = values.rule;
xi.max = target.xi.length - 1;
xi.value = target.used;
byId("explorer").addEventListener("input", draw);
byId("fitted").addEventListener("click", () => {
  xi.value = target.used;
  draw();
});
// The controls ask not to be restored after Back. Should a browser do so anyway, the numbers follow.
addEventListener("pageshow", () => setTimeout(draw));
draw();
