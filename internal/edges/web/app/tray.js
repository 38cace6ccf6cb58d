// The files in a message box.

import { me } from "./api.js";
import { button, h, keyed, toast } from "./dom.js";
import { dropFile, keepFile, readFile } from "./files.js";
import { icon } from "./icons.js";
import { size } from "./words.js";

/** @import {Draft} from "./drafts.js" */
/** @import {FileRef} from "./files.js" */

const side = 56;

/**
 * @param {HTMLCanvasElement} canvas
 * @param {File} file
 */
async function drawPreview(canvas, file) {
  const image = await createImageBitmap(file).catch(() => null); // it may be no image
  if (!image) return;
  const crop = Math.min(image.width, image.height);
  const left = (image.width - crop) / 2;
  const top = (image.height - crop) / 2;
  canvas.getContext("2d")?.drawImage(image, left, top, crop, crop, 0, 0, side, side);
  canvas.hidden = false;
}

/** @param {Draft} draft */
export function tray(draft) {
  const element = h("div", { class: "files" });
  const showFiles = keyed(element, (/** @type {FileRef} */ ref) => ref.id, chip);
  const show = () => showFiles(draft.content.files);

  /** @param {FileRef} ref */
  function chip(ref) {
    const preview = h("canvas", { width: side, height: side, hidden: true });
    readFile(ref).then((file) => {
      if (file) return drawPreview(preview, file);
      toast(`The browser did not keep ${ref.name}. Attach it again.`);
      remove(ref);
    });
    const attributes = { class: "quiet square", "aria-label": `Remove ${ref.name}` };
    const close = button(attributes, () => remove(ref), icon("close"));
    return h("span", { class: "chip" }, preview, h("span", {}, ref.name), close);
  }

  /** @param {FileRef} ref */
  function remove(ref) {
    draft.set({ files: draft.content.files.filter((other) => other.id !== ref.id) });
    dropFile(ref);
    show();
  }

  /** @param {Iterable<File>} files */
  function add(files) {
    const { attachment_bytes: maxBytes, attachments: maxFiles } = me.limits;
    for (const file of files) {
      if (file.size > maxBytes) {
        toast(`${file.name} is ${size(file.size)}; the limit is ${size(maxBytes)}.`);
      } else if (draft.content.files.length >= maxFiles) {
        toast(`A prompt can have ${maxFiles} attachments, so ${file.name} and any after it were left out.`);
        break;
      } else {
        draft.set({ files: [...draft.content.files, keepFile(file)] });
      }
    }
    show();
  }

  return { element, add, show };
}

/**
 * takeDrops lets files be dropped anywhere on a page. The browser would leave the page to show them.
 * @param {HTMLElement} page
 * @param {(files: Iterable<File>) => void} add
 */
export function takeDrops(page, add) {
  page.addEventListener("dragover", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    page.classList.add("dropping");
  });
  page.addEventListener("dragleave", () => page.classList.remove("dropping"));
  page.addEventListener("drop", (event) => {
    page.classList.remove("dropping");
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    add(event.dataTransfer.files);
  });
}
