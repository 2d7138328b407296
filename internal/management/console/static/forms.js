// What holds for every form that changes something: it is sent once, it says when it fails, and it keeps what was typed.
"use strict";
{
  const signedOut = document.getElementById("signed-out");
  // A form that is sent again so soon, and unchanged, was clicked twice.
  const doubleClick = 500;
  let filled = false;

  // A step of long work is left to steps.js.
  const isChange = ({ verb, elt }) => verb !== "get" && !elt.closest("[data-step]");

  const say = (form, text) => {
    const outcome = form.querySelector("#outcome") ?? document.getElementById("outcome");
    outcome?.replaceChildren(Object.assign(document.createElement("div"), { className: "note bad", textContent: text }));
    outcome?.scrollIntoView({ block: "nearest" });
  };

  // Spaces around a name are a slip, unless the page itself offered that name.
  const trim = (field) => {
    if (field.type !== "text" || field.form?.method !== "post" || field.autocomplete === "username") return;
    const offered = [field.defaultValue, ...[...(field.list?.options ?? [])].map((option) => option.value)];
    if (!offered.includes(field.value) && field.value !== field.value.trim()) field.value = field.value.trim();
  };
  document.addEventListener("change", ({ target }) => trim(target));

  // The second click may land on the next page's button, or after a quick answer.
  const ignore = (event) => {
    event.preventDefault();
    event.stopPropagation();
  };
  document.addEventListener("click", (event) => {
    if (event.detail > 1 && event.target.closest("form button")?.type === "submit") ignore(event);
  }, true);
  document.addEventListener("keydown", (event) => {
    if (event.repeat && event.key === "Enter" && event.target.matches("form :is(input, button)")) ignore(event);
  }, true);

  // data-busy is "sending", then "sent" for a moment, or "leaving" until the next page is there.
  const rested = (form) => form.dataset.busy === "sent" && delete form.dataset.busy;
  document.addEventListener("input", ({ target }) => {
    filled ||= target.form?.method === "post";
    document.querySelectorAll("[data-busy]").forEach(rested);
  });
  addEventListener("pageshow", () => document.querySelectorAll("[data-busy]").forEach((form) => delete form.dataset.busy));

  // A file is read here, and then sent, since it may have changed after it was chosen. Chromium
  // would report that as a network error, and Firefox would send the new bytes under the old length.
  let upload;
  const readOrExplain = async (field) => {
    const [file] = field.files;
    if (file.size > Number(field.dataset.most)) return `The file is over the limit of ${field.dataset.most / 2 ** 20} MiB.`;
    try {
      upload = [field.name, new File([await file.arrayBuffer()], file.name)];
    } catch {
      field.value = "";
      return "The file has changed since you chose it, so the browser cannot read it. Choose it again.";
    }
  };

  document.addEventListener("htmx:confirm", async (event) => {
    const { elt: form, issueRequest } = event.detail;
    if (!isChange(event.detail)) return;
    if (form.dataset.busy) return event.preventDefault();
    const fields = [...form.querySelectorAll("input")];
    fields.forEach(trim);
    const chosen = fields.find((field) => field.files?.length);
    if (!chosen) return;
    event.preventDefault();
    const why = await readOrExplain(chosen);
    if (why) say(form, why);
    else issueRequest(true);
  });

  document.addEventListener("htmx:configRequest", ({ detail }) => {
    if (upload) detail.formData.set(...upload);
    upload = undefined;
  });

  document.addEventListener("htmx:beforeSend", ({ detail: { requestConfig, target, xhr } }) => {
    if (!isChange(requestConfig)) return;
    const form = requestConfig.elt;
    const began = performance.now();
    form.dataset.busy = "sending";
    if (target.id === "outcome") target.replaceChildren();
    xhr.addEventListener("loadend", () => {
      const why = xhr.getResponseHeader("Leveret-Signed-Out");
      if (why) say(form, `Nothing was done, because you are signed out. ${why}`);
      else if (xhr.status === 0) say(form, "The broker did not answer. This may or may not have been done, so check before you send it again.");
      else if (xhr.status >= 400) say(form, `The request failed with HTTP status ${xhr.status}. Check whether it was done before you send it again.`);
      form.dataset.busy = !why && xhr.getResponseHeader("HX-Redirect") ? "leaving" : "sent";
      setTimeout(rested, began + doubleClick - performance.now(), form);
    });
  });

  // When the sign-in ends, only a page with nothing to lose goes on to the sign-in page.
  document.addEventListener("htmx:beforeOnLoad", (event) => {
    const { xhr, requestConfig } = event.detail;
    const why = xhr.getResponseHeader("Leveret-Signed-Out");
    if (!signedOut || xhr.status >= 400) return;
    filled ||= requestConfig.verb !== "get";
    signedOut.hidden = !why || !filled;
    if (signedOut.hidden) return;
    event.preventDefault();
    signedOut.querySelector("span").textContent = why;
    document.getElementById("offline").hidden = true;
    if (requestConfig.elt.matches("[data-step]")) htmx.trigger(requestConfig.elt, "htmx:sendAbort");
  });
}
