// Each section that has something to show, in the page's order.

const railway = twin.tracks.length > 0;
const SECTIONS = [
  ["summary", true, showSummary],
  ["findings", railway, showFindings],
  ["plan", railway, showPlan],
  ["charts", inspection.series.length, showCharts],
  ["trends", inspection.history.length || inspection.trends.length, showTrends],
  ["sections", inspection.sections.length, showSections],
  ["space", railway, showSpace],
  ["assets", things.size, showAssets],
  ["owner", inspection.register_match || inspection.design || inspection.control, showOwner],
  ["changes", railway || twin.changes.length, showChanges],
  ["quality", true, showQuality],
  ["query", twin.served, showServed],
];

for (const [id, wanted] of SECTIONS) {
  if (wanted) document.querySelector("nav").append(make("a", {href: `#${id}`}, $(id).querySelector("h2").textContent));
  else $(id).remove();
}
document.querySelector("footer").textContent = `Made by railtwin from point clouds. Twin ${twin.twin}.`;
for (const [, wanted, show] of SECTIONS) {
  if (wanted) await show();
  await new Promise(resolve => setTimeout(resolve)); // lets the browser paint what is ready
}
document.body.dataset.ready = "true";
