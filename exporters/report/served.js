// What a served page adds: the query box, the choice of epoch and the downloads.

const JSON_RESULTS = "application/sparql-results+json";

async function ask(path, options) {
  // A page that was opened with a password in its address may not fetch a relative one.
  const response = await fetch(new URL(path, location.origin + location.pathname), options);
  if (!response.ok) throw new Error((await response.json()).detail);
  return response;
}

async function answerOf(query, epoch) {
  const headers = {"Content-Type": "application/sparql-query", Accept: `${JSON_RESULTS}, text/turtle`};
  const response = await ask(`sparql?epoch=${epoch}`, {method: "POST", headers, body: query});
  if (!response.headers.get("Content-Type").startsWith(JSON_RESULTS))
    return make("pre", {className: "scroll"}, await response.text());
  const {head, results, boolean} = await response.json();
  if (!results) return make("p", {}, `${boolean}`);
  const columns = head.vars.map(name => [name, row => row[name]?.value]);
  return results.bindings.length ? table(columns, results.bindings) : make("p", {}, "No rows.");
}

async function showServed() {
  const epoch = twin.epochs.at(-1).number;
  const [about, queries] = await Promise.all(["api/twin", "api/queries"].map(async path => (await ask(path)).json()));
  $("epoch").append(...about.epochs.map(({number, date}) => new Option(`${number}: ${date ?? "undated"}`, number)));
  $("epoch").value = epoch;
  $("epoch").onchange = () => location.search = `epoch=${$("epoch").value}`;
  $("epoch-choice").hidden = false;
  $("query-choice").append(...Object.keys(queries).map(name => new Option(name, name)));
  $("query-choice").value = "inventory";
  ($("query-choice").onchange = () => $("query-text").value = queries[$("query-choice").value])();
  $("query-run").onclick = async () => {
    $("query-run").disabled = true;
    const refusal = error => make("p", {className: "refusal"}, error.message);
    $("query-answer").replaceChildren(await answerOf($("query-text").value, epoch).catch(refusal));
    $("query-run").disabled = false;
  };
  $("downloads").append("Download:", ...about.downloads.flatMap(name =>
    [" ", make("a", {href: `api/downloads/${name}?epoch=${epoch}`}, name)]));
}
