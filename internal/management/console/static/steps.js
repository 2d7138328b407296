// Long work goes on for as long as each answer asks for the next step. This stops it, and says when it has been cut off.
"use strict";
{
  // The step that is under way may finish, so that the counts in the last answer are true. The mark lasts as long as the progress.
  const stopped = new WeakSet();
  document.addEventListener("click", ({ target }) => {
    if (target.id !== "stop") return;
    stopped.add(target.closest("#steps"));
    target.disabled = true;
  });

  document.addEventListener("htmx:configRequest", ({ detail }) => {
    if (stopped.has(detail.elt.closest("#steps"))) detail.parameters.stop = "true";
  });

  const cutOff = () => {
    const steps = document.getElementById("steps");
    if (!steps) return;
    const note = steps.querySelector(".if-cut-off");
    note.hidden = false;
    steps.replaceWith(note);
  };

  // Before any other listener, since only this note knows how far the work had come.
  for (const failure of ["htmx:sendError", "htmx:sendAbort", "htmx:timeout", "htmx:responseError"]) {
    document.addEventListener(failure, (event) => {
      if (!event.target.matches("[data-step]")) return;
      event.stopPropagation();
      cutOff();
    }, { capture: true });
  }
  addEventListener("pagehide", cutOff); // Back may show this page again, as it was left
}
