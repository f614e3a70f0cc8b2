// The assets, and why each is what it is.

import {$, heading, make, terms} from "../pages/dom.js";
import {table} from "../pages/tables.js";
import {capital, distance, fixed, inMillimetres, percent, short} from "../pages/words.js";
import {chainageAt, chainageText, dated, measured, nameOf, placeAt, things, twin} from "./data.js";
import {pickers, placeTable} from "./picks.js";

const UNITS = {M: "m", M2: "m²", M3: "m³", RAD: "rad", UNITLESS: ""};
export const lastWord = iri => iri.split(/[#/:]/).at(-1);
export const inWords = name => capital(lastWord(name).replace(/(?<=[a-z])[A-Z]/g, letter => ` ${letter.toLowerCase()}`));
const classOf = asset => twin.classes[asset.type]?.label ?? "Track";
export const isPart = asset => /#(Dropper|Cantilever|BallastBed|TrackBed|Foundation)$/.test(asset.type);
const trackOf = asset => asset.relations.nearestTrack?.[0];
const assetChainage = asset => chainageAt(trackOf(asset), asset.facts.station);
export const assetPlace = asset => ({key: asset.id, asset, text: asset.name, ...asset.position
  ? {position: asset.position, track: trackOf(asset), chainage: assetChainage(asset)}
  : {position: placeAt(asset, asset.chainage[0]), track: asset.id, chainage: asset.chainage[0]}});

function factText(asset, name, value) {
  if (typeof value !== "number") return `${value}`;
  const unit = lastWord(twin.properties[name]?.unit ?? "");
  const sigma = asset.fact_uncertainty?.[name];
  if (/^lean/.test(name)) return measured(value * 1000, sigma * 1000, "mm/m");
  return measured(unit === "M" && !sigma ? +value.toFixed(2) : value, sigma, UNITS[unit] ?? unit);
}

/** Why an asset is what it is: a sentence for each rule, and folded under those, the facts that it went by. */
function ruleList(reasons, name) {
  const [, old] = reasons.flatMap(each => each.concluded).join("\n").match(/^(.+?) a \S+$/m) ?? [];
  const escaped = old?.replace(/\W/g, "\\$&"), renamed = text => old ? text.replace(new RegExp(`${escaped}(?!\\d)`, "g"), () => name) : text;
  const sentence = ({rule, because}) => twin.rules[rule] || (rule.endsWith(".toml") ? `${capital(because[0])}.` : `By the rule ${rule}.`);
  const raw = ({rule, concluded, because}) => make("div", {}, make("b", {}, rule), make("ul", {},
    concluded.map(text => make("li", {}, `concluded ${renamed(text)}`)), because.map(text => make("li", {}, `because ${renamed(text)}`))));
  return [make("ul", {}, [...new Set(reasons.map(sentence))].map(text => make("li", {}, text))),
    make("details", {}, make("summary", {}, "The facts that the rules went by"), reasons.map(raw))];
}

function alignmentTable(track) {
  let station = track.start_station;
  const rows = track.alignment.horizontal.map(element => ({...element, start: (station += element.length) - element.length}));
  const radii = row => [...new Set([row.start_radius, row.end_radius].map(each => fixed(each, 0) || "∞"))].join(" to ");
  return table([
    ["Element", row => capital(row.type)], ["From", row => chainageText(chainageAt(track.id, row.start), track.id), "number"],
    ["Length, m", row => fixed(row.length, 1), "number"], ["Radius, m", radii, "number"]], rows);
}

/** When an asset was measured; for a track, the share of it from each survey, the newest first. */
function measuredOn({shape, date, dates = []}) {
  if (shape === "Stated") return "never: the owner added it";
  const counts = new Map();
  for (const [day, count] of dates) counts.set(day, (counts.get(day) ?? 0) + count);
  const all = dates.reduce((sum, [, count]) => sum + count, 0);
  return counts.size < 2 ? dated(date) : [...counts].sort(([a], [b]) => (b ?? "").localeCompare(a ?? ""))
    .map(([day, count]) => `${dated(day)} (${count < all / 100 ? "under 1 %" : percent(count / all)})`).join(", ");
}

function explain(asset) {
  const own = asset.position
    ? [["Found as", `${asset.shape} at ${asset.position.map(value => fixed(value, 2)).join(", ")}`],
      ["Place in the scan", `± ${short(asset.uncertainty * twin.coverage, 2)} m`]]
    : [["Length", distance(asset.length)], ["Nominal gauge", `${inMillimetres(asset.nominal_gauge)} mm`],
      ["Rail head", `${inMillimetres(asset.head_width)} mm wide, ${asset.head_width_basis}`],
      ["Rail section", asset.rails]];
  const facts = Object.entries(asset.facts).map(([name, value]) =>
    [make("span", {title: twin.properties[name]?.comment ?? ""}, inWords(name)), factText(asset, name, value)]);
  const links = Object.entries(asset.relations).map(([name, ids]) => [inWords(name), ids.map(nameOf).join(", ")]);
  $("explanation").replaceChildren(make("div", {}, heading(asset.name),
    terms([["Class", classOf(asset)], ["Confidence", fixed(asset.confidence, 2)], ["Measured", measuredOn(asset)],
      ...own, ...facts, ...links, ["Id", asset.id]]),
    asset.alignment && [heading("Fitted alignment"), alignmentTable(asset)],
    asset.reasons.length > 0 && [heading("Why it is that"), ...ruleList(asset.reasons, asset.name)],
    twin.contradictions.filter(each => each.asset === asset.id)
      .flatMap(each => [heading(`Withdrawn, as ${each.cause}`), ...ruleList(each.reasons, asset.name)])));
}

export function showAssets() {
  const byPlace = (a, b) => +isPart(a) - +isPart(b) || (assetChainage(a) ?? 0) - (assetChainage(b) ?? 0);
  const rows = [...twin.tracks, ...[...twin.assets].sort(byPlace)];
  const columns = [
    ["Name", asset => asset.name], ["Class", classOf], ["Track", asset => nameOf(trackOf(asset))],
    ["Chainage", asset => chainageText(assetChainage(asset), trackOf(asset)), "number"], ["Confidence", asset => fixed(asset.confidence, 2), "number"],
    ["Measured", asset => asset.date ?? "", "number"],
  ];
  $("asset-list").append(placeTable(columns, rows, assetPlace, {filters: columns.slice(1, 3), size: 15, section: ""}));
  const show = place => {
    const asset = place?.asset ?? things.get(place?.about?.asset) ?? (place?.about?.asset ? null : things.get(place?.track));
    if (asset) return explain(asset);
    $("explanation").replaceChildren(make("p", {className: "note hint"}, place ? `${place.text} is no asset of the twin now.` : "Pick an asset to see what was measured."));
  };
  show(null);
  pickers.push(show);
}
