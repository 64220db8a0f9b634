// The style sheet switches the views and the zoom. This adds the sliders, and dragging.
const [frame, stage, swipe, depth, pause, flip] = ["window", "stage", "swipe", "depth", "pause", "flip"].map((id) =>
  document.getElementById(id),
);
const zooms = [...document.getElementsByName("zoom")];
const planeWidth = () => stage.clientWidth / (depth ? 3 : 1);
const isOn = (value) => document.querySelector(`input[value="${value}"]:checked`);

// A place on the screen, and the shares of the picture's width and height that lie there.
function anchorAt(x, y) {
  const box = stage.getBoundingClientRect();
  return { x, y, across: (x - box.left) / box.width, down: (y - box.top) / box.height };
}

function keep({ x, y, across, down }) {
  const box = stage.getBoundingClientRect();
  frame.scrollBy(box.left + across * box.width - x, box.top + down * box.height - y);
  moveLine();
}

function middle() {
  const box = frame.getBoundingClientRect();
  return [box.left + frame.clientWidth / 2, box.top + frame.clientHeight / 2];
}

// The line stays in sight while the picture moves beneath it.
function moveLine() {
  const x = frame.scrollLeft + (swipe.value / 100) * (Math.min(frame.clientWidth, planeWidth()) - 0.01);
  stage.style.setProperty("--swipe", `${(100 * (x % planeWidth())) / planeWidth()}%`);
}

let centred = anchorAt(...middle());
frame.onscroll = () => {
  centred = anchorAt(...middle());
  moveLine();
};
for (const zoom of zooms) {
  zoom.onchange = () => {
    const [x, y] = middle();
    keep({ ...centred, x, y });
  };
}
frame.ondblclick = (event) => {
  const anchor = anchorAt(event.clientX, event.clientY);
  zooms[(zooms.findIndex((zoom) => zoom.checked) + 1) % zooms.length].checked = true;
  keep(anchor);
};

let held = null;
stage.onpointerdown = (event) => {
  held = anchorAt(event.clientX, event.clientY);
  stage.setPointerCapture(event.pointerId);
  stage.onpointermove(event);
};
stage.onlostpointercapture = () => (held = null);
stage.onpointermove = (event) => {
  if (!held) return;
  if (isOn("swipe") && isOn(1)) {
    const x = Math.min(Math.max(event.offsetX, 0), stage.clientWidth - 1);
    swipe.value = (100 * (x % planeWidth())) / planeWidth();
    moveLine();
  } else if (event.pointerType === "mouse") {
    keep({ ...held, x: event.clientX, y: event.clientY });
  }
};

swipe.oninput = moveLine;
new ResizeObserver(moveLine).observe(stage); // Back restores the zoom without an event.
flip.onclick = () => (pause.checked = !matchMedia("(prefers-reduced-motion: reduce)").matches);
if (depth) {
  depth.oninput = () => {
    for (const part of stage.querySelectorAll("[data-depth]")) part.hidden = part.dataset.depth !== depth.value;
  };
}
document.documentElement.classList.add("scripts");
