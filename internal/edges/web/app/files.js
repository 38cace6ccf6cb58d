// Files that a person has attached, from then until they are sent. The browser's database
// keeps them through a reload. Drafts and messages hold only their ids and names.

import { newID } from "./api.js";

/** @typedef {{id: string, name: string}} FileRef The id begins with the time. */

/** The files of a tab that was closed are deleted after this many milliseconds. */
const keptFor = 7 * 24 * 60 * 60 * 1000;

/** @type {Map<string, File>} */
const inMemory = new Map();

/**
 * @template T
 * @param {IDBRequest<T>} request
 * @returns {Promise<T>}
 */
function resultOf(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

/** @param {IDBDatabase} opened */
const tableOf = (opened) => opened.transaction("files", "readwrite").objectStore("files");

async function open() {
  const request = indexedDB.open("belay.files");
  request.onupgradeneeded = () => request.result.createObjectStore("files");
  const opened = await resultOf(request);
  tableOf(opened).delete(IDBKeyRange.upperBound(String(Date.now() - keptFor)));
  return opened;
}

/** @type {Promise<IDBDatabase> | undefined} */
let database;

/**
 * inDatabase gives undefined if the browser refuses. A file that is missing for that reason is reported when needed.
 * @param {(table: IDBObjectStore) => IDBRequest} act
 */
function inDatabase(act) {
  database ??= open();
  return database.then((opened) => resultOf(act(tableOf(opened)))).catch(() => undefined);
}

/**
 * @param {File} file
 * @returns {FileRef}
 */
export function keepFile(file) {
  const id = `${Date.now()}-${newID()}`;
  inMemory.set(id, file);
  inDatabase((table) => table.put(file, id));
  return { id, name: file.name };
}

/**
 * @param {FileRef} ref
 * @returns {Promise<File | undefined>}
 */
export const readFile = async ({ id }) => inMemory.get(id) ?? inDatabase((table) => table.get(id));

/** @param {FileRef} ref */
export function dropFile({ id }) {
  inMemory.delete(id);
  inDatabase((table) => table.delete(id));
}
