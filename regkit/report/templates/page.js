const BLINK_MS = 600;
const [stage, swipe, pause, flip, showing] = ["stage", "swipe", "pause", "flip", "showing"].map((id) =>
  document.getElementById(id),
);
let timer = null;

function showView() {
  const view = document.querySelector("[name=view]:checked").value;
  for (const part of document.querySelectorAll("[data-view]")) {
    part.hidden = !part.dataset.view.split(" ").includes(view);
  }
  for (const name of ["blink", "swipe"]) stage.classList.toggle(name, name === view);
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
  swipe.value = (100 * event.offsetX) / stage.clientWidth;
  moveLine();
}

for (const choice of document.getElementsByName("view")) choice.onchange = showView;
pause.onclick = () => play(timer === null);
flip.onclick = () => {
  play(false);
  blink();
};
swipe.oninput = moveLine;
stage.onpointerdown = stage.onpointermove = drag;

showView();
moveLine();
blink();
play(!matchMedia("(prefers-reduced-motion: reduce)").matches);
