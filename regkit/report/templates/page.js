const BLINK_MS = 600;
const [stage, swipe, depth, pause, flip, showing] = ["stage", "swipe", "depth", "pause", "flip", "showing"].map(
  (id) => document.getElementById(id),
);
const planes = depth ? 3 : 1;
let timer = null;

function showView() {
  const view = document.querySelector("[name=view]:checked").value;
  for (const part of document.querySelectorAll("[data-view]")) {
    part.hidden = !part.dataset.view.split(" ").includes(view);
  }
  for (const name of ["blink", "swipe"]) stage.classList.toggle(name, name === view);
}

function showDepth() {
  for (const part of stage.querySelectorAll("[data-depth]")) part.hidden = part.dataset.depth !== depth.value;
}

function blink() {
  showing.textContent = stage.classList.toggle("beneath") ? "Reference" : "Aligned image";
}

function play(playing) {
  clearInterval(timer);
  timer = playing ? setInterval(blink, BLINK_MS) : null;
  pause.textContent = playing ? "Pause" : "Play";
}

function moveLine() {
  stage.style.setProperty("--swipe", `${swipe.value}%`);
}

function drag(event) {
  if (!event.buttons || !stage.classList.contains("swipe")) return;
  swipe.value = ((100 * planes * event.offsetX) / stage.clientWidth) % 100;
  moveLine();
}

for (const choice of document.getElementsByName("view")) choice.onchange = showView;
pause.onclick = () => play(timer === null);
flip.onclick = () => {
  play(false);
  blink();
};
swipe.oninput = moveLine;
if (depth) depth.oninput = showDepth;
stage.onpointerdown = stage.onpointermove = drag;

showView();
if (depth) showDepth();
moveLine();
blink();
play(!matchMedia("(prefers-reduced-motion: reduce)").matches);
