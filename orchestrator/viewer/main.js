// The build joins these modules into one, this file last, by dropping their import lines. So each
// import takes one line, top-level names are distinct, and only this file runs imports as it loads.
import { byId } from "./dom.js";
import { readProfile } from "./profile.js";
import { Viewer } from "./viewer.js";

readProfile(byId("profile").textContent ?? "").then(
  (profile) => {
    document.body.classList.remove("reading");
    new Viewer(profile).update();
  },
  (error) => {
    byId("facts").textContent = `This page is damaged (${error.message}). Copy or record it again.`;
  },
);
