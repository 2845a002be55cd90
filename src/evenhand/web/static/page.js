"use strict";

// Shows a job's progress until it ends.
async function follow(form) {
  for (;;) {
    const job = await (await fetch(form.action)).json();
    if (job.done) return;
    const stage = form.querySelector("#stage");
    if (stage.textContent !== job.stage) stage.textContent = job.stage;
    form.querySelector("#seconds").textContent = `${job.seconds} s`;
    await new Promise(resolve => setTimeout(resolve, 200));
  }
}

const running = document.querySelector("#work[data-running]");
if (running) follow(running).then(() => location.reload());
