"use strict";

// Each answer is sent as it is given. The server holds them all, and renders the step again.
let sending = Promise.resolve(), unsent = 0, version = 0;

function valueOf(control) {
  if (control.type !== "checkbox") return control.value;
  if (!control.hasAttribute("value")) return String(control.checked);
  return [...document.getElementsByName(control.name)].filter(box => box.checked).map(box => box.value);
}

function send(control, pause) {
  const body = JSON.stringify([JSON.parse(control.name), valueOf(control)]), mine = ++version;
  unsent++;
  document.querySelector("#account").setAttribute("aria-busy", "true");
  sending = sending
    .then(() => fetch(location.pathname, {method: "POST", body, keepalive: true}))
    .then(() => setTimeout(() => refresh(mine).catch(lost), pause), lost)
    .finally(() => unsent--);
}

function lost() {
  const busy = document.querySelector("#busy");
  busy.textContent = "Evenhand has stopped, so that was not saved.";
  busy.setAttribute("role", "alert");
  busy.hidden = false;
}

async function refresh(mine) {
  while (mine === version) {
    const response = await fetch(location.pathname);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (mine !== version) return;
    const work = page.querySelector("#work[data-running]");
    if (response.status === 200) return morph(document.querySelector("main"), page.querySelector("main"));
    if (!work) return location.reload();
    const busy = document.querySelector("#busy");
    busy.replaceChildren(work);
    busy.hidden = false;
    await follow(work);
  }
}

// Changes only what differs, so that focus, typing and open sections stay as they are.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.id === "drop") return;
  const {value, checked} = fresh;
  if (old.open) fresh.open = true;
  for (const {name} of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const {name, value} of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const wanted = [...fresh.childNodes], ids = new Set(wanted.map(node => node.id));
  for (const child of [...old.children]) if (child.id && !ids.has(child.id)) child.remove();
  let at = old.firstChild;
  for (const node of wanted) {
    const kept = node.id && [...old.children].find(child => child.id === node.id);
    while (kept && at !== kept && at) { const next = at.nextSibling; at.remove(); at = next; }
    if (at && at.nodeName === node.nodeName && at.id === node.id) { morph(at, node); at = at.nextSibling; }
    else old.insertBefore(node, at);
  }
  while (at) { const next = at.nextSibling; at.remove(); at = next; }
  if (old.matches("[type=checkbox], [type=radio]")) old.checked = checked;
  else if (old.matches("select") || (old.matches("input, textarea") && words(old.value) !== words(value))) old.value = value;
}

// The server tidies spaces, which must stay where they are while someone types.
const words = text => text.trim().split(/\s+/).join(" ");

document.addEventListener("change", ({target}) => target.id === "upload" && upload([...target.files]));
document.addEventListener("input", ({target}) => {
  // Half-typed text is kept at once, but is not asked about until the typing pauses.
  const typed = !target.matches("select, [type=checkbox], [type=radio]");
  if (target.matches("#answers [name^='[']")) send(target, typed ? 500 : 0);
});
document.addEventListener("click", event => {
  const link = event.target.closest("a[href]");
  // A date such as June 31 stays on the screen, but its value is empty.
  const impossible = link && document.querySelector("#answers input:invalid");
  if (impossible) {
    event.preventDefault();
    impossible.closest("details")?.setAttribute("open", "");
    impossible.reportValidity();
  } else if (link && unsent && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    sending.then(() => location.assign(link.href));
  }
});
addEventListener("beforeunload", event => unsent && event.preventDefault());
// Another tab, or a later step, may have changed the answers.
if (document.querySelector("#answers")) {
  const catchUp = () => unsent || document.hidden || refresh(++version).catch(() => {});
  document.addEventListener("visibilitychange", catchUp);
  addEventListener("focus", catchUp);
  addEventListener("pageshow", event => event.persisted && catchUp());
}

async function upload(files) {
  const drop = document.querySelector("#drop"), bar = drop.querySelector("#sending");
  const refusals = [], fresh = !drop.dataset.to;
  if (!files.length) return;
  bar.hidden = false;
  try {
    drop.dataset.to ||= await (await fetch("audits", {method: "POST"})).text();
    for (const file of files) refusals.push(await copy(file, drop, bar));
  } catch {
    refusals.push("Evenhand has stopped. Start it again, and open the new address.");
  }
  const said = refusals.filter(Boolean), onward = drop.dataset.to + (fresh ? "" : `/${location.pathname.split("/").pop()}`);
  if (!said.length) return location.assign(onward);
  const problem = Object.assign(document.createElement("p"), {className: "problem", textContent: `${said.join(" ")} `});
  if (said.length < files.length) problem.append(Object.assign(document.createElement("a"), {href: onward, textContent: "Go on with the rest"}));
  drop.querySelector("#refused").replaceChildren(problem);
  drop.querySelector("#upload").value = "";
  if (fresh) drop.dataset.to = "";
  bar.hidden = true;
}

// Resolves to why the file was refused, or to nothing.
function copy(file, drop, bar) {
  if (file.size > drop.dataset.most) return `"${file.name}" is over the limit of ${drop.dataset.most >> 30} GB.`;
  return new Promise(resolve => {
    const request = new XMLHttpRequest();
    request.open("POST", `${drop.dataset.to}/upload?${new URLSearchParams({name: file.name})}`);
    request.upload.onprogress = ({loaded, total}) => bar.firstElementChild.value = loaded / (total || 1);
    request.onload = () => resolve(request.status === 404 ? "This audit has been deleted." : request.responseText);
    request.onerror = () => resolve(`"${file.name}" could not be copied. If it is a folder, drop the files in it.`);
    request.onabort = () => resolve(`"${file.name}" was cancelled.`);
    bar.lastElementChild.onclick = () => request.abort();
    request.send(file);
  });
}

for (const name of ["dragover", "dragleave", "drop"]) {
  addEventListener(name, event => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    const drop = document.querySelector("#drop");
    drop?.classList.toggle("over", name === "dragover");
    if (drop && name === "drop") upload([...event.dataTransfer.files]);
  });
}
