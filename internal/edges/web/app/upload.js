// Uploading a file. It takes XMLHttpRequest, since fetch does not say how much has gone.

import { at, refusalOf, shownUser } from "./api.js";

/** @import {Attachment} from "./types.js" */

/** An upload may be as slow as it likes, but is given up after this many milliseconds with no progress. */
const stall = 60_000;

/**
 * @param {string} session
 * @param {File} file
 * @param {(fraction: number) => void} progress
 * @param {AbortSignal} cancelled
 * @returns {Promise<Attachment>}
 */
export function upload(session, file, progress, cancelled) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    const abort = () => request.abort();
    let timer = setTimeout(abort, stall);
    request.open("POST", "/v1" + at(session, `/attachments?name=${encodeURIComponent(file.name)}`));
    request.responseType = "json";
    const headers = { ...shownUser(), "Content-Type": file.type || "application/octet-stream" };
    for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, value);
    request.upload.onprogress = (event) => {
      clearTimeout(timer);
      timer = setTimeout(abort, stall);
      if (event.loaded) progress(event.loaded / event.total);
    };
    request.onloadend = () => {
      clearTimeout(timer);
      if (request.status === 200 && request.response) resolve(request.response);
      else reject(refusalOf(request.status, request.response, request.getResponseHeader("Retry-After")));
    };
    cancelled.addEventListener("abort", abort);
    request.send(file);
  });
}
