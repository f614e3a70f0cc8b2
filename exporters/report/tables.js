// Tables that stay quick however many rows they have.

const PRINTED_ROWS = 2000;

/**
 * `columns` are [title, row => text or element, "number" if set to the right].
 * `filters` are [title, row => text], and give a choice each. `onPick` makes the rows clickable.
 */
function table(columns, rows, {onPick, filters = [], size = 12} = {}) {
  const body = make("tbody"), count = make("p", {className: "note"});
  const search = make("input", {type: "search", placeholder: "Search", ariaLabel: "Search", oninput: narrow});
  const choices = filters.map(([title, of]) => make("select", {ariaLabel: title, onchange: narrow},
    new Option(`${title}: all`, ""), [...new Set(rows.map(of))].filter(Boolean).map(value => new Option(value, value))));
  const [back, forth] = [["Previous", -size], ["Next", size]].map(([text, step]) =>
    make("button", {onclick: () => draw(first + step)}, text));
  let first = 0, kept = rows, current, words;

  function narrow() {
    const wanted = search.value.trim().toLowerCase();
    if (wanted) words ??= rows.map(row => line(row).textContent.toLowerCase());
    kept = rows.filter((row, i) => (!wanted || words[i].includes(wanted))
      && filters.every(([, of], k) => !choices[k].value || of(row) === choices[k].value));
    draw(0);
  }

  function line(row) {
    const element = make("tr", {}, columns.map(([, of, className = ""]) => make("td", {className}, of(row), " ")));
    if (!onPick) return element;
    const onclick = () => {
      current = row;
      for (const other of body.children) other.ariaCurrent = other === element;
      onPick(row);
    };
    const onkeydown = event => void (event.key === "Enter" && onclick());
    return Object.assign(element, {tabIndex: 0, ariaCurrent: row === current, onclick, onkeydown});
  }

  function draw(from, most = size) {
    const shown = kept.slice(first = from, from + most);
    body.replaceChildren(...shown.map(line));
    count.textContent = shown.length ? `${from + 1} to ${from + shown.length} of ${kept.length}` : "Nothing matches";
    back.disabled = !from;
    forth.disabled = from + most >= kept.length;
  }

  draw(0);
  const long = rows.length > size;
  const titles = columns.map(([title, , className = ""]) => make("th", {className, scope: "col"}, title));
  const element = make("div", {className: "table"},
    long && make("div", {className: "controls"}, choices, search),
    make("div", {className: "scroll"}, make("table", {}, make("thead", {}, make("tr", {}, titles)), body)),
    long && make("div", {className: "controls"}, count, back, forth));
  return Object.assign(element, {draw});
}

// On paper nobody can turn to a table's next rows. The assets are the exception: they would fill a book.
for (const [event, most] of [["beforeprint", PRINTED_ROWS], ["afterprint", undefined]])
  addEventListener(event, () => document.querySelectorAll("section > .table").forEach(each => each.draw(0, most)));
