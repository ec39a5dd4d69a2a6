// Looks up what was computed for each position of the controls; nothing is calculated here.
const byId = (id) => document.getElementById(id);
const values = JSON.parse(byId("explorer").dataset.values);
const [xi, rule, posterior] = ["xi", "rule", "posterior"].map(byId);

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

function draw() {
  const target = values.posteriors[posterior.selectedIndex];
  const candidate = values.rules[rule.selectedIndex];
  const at = candidate.at[xi.valueAsNumber];
  const row = (name, c) => [element("b", name), ...bar(target, target.bars[c]), ...bar(candidate, at.bars[c])];
  byId("bars").replaceChildren(...values.clusters.flatMap(row));
  byId("xi-value").value = values.xi[xi.valueAsNumber];
  xi.setAttribute("aria-valuetext", values.xi[xi.valueAsNumber]);
  byId("kl").value = at.kl[posterior.selectedIndex];
}

rule.append(...values.rules.map((source) => element("option", source.label)));
posterior.append(...values.posteriors.map((source) => element("option", source.label)));
rule.selectedIndex = values.rule;
xi.max = values.xi.length - 1;
xi.value = values.used;
byId("explorer").addEventListener("input", draw);
draw();
