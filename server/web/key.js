// The API key, and the dialog that asks for it.

import { element, find, input, on, onPress } from "./dom.js";
import { messageOf } from "./words.js";

const KEY_ITEM = "mrfd-key";

const dialog = find("key-dialog", HTMLDialogElement);
/** @type {Promise<boolean> | null} Requests that fail together share one question. */
let question = null;
/** @type {(key: string) => Promise<unknown>} */
let tryKey;

export const storedKey = () => sessionStorage.getItem(KEY_ITEM);

/**
 * Resolves to whether a working key was given. No other replaces the stored one.
 * @param {string} reason
 * @param {typeof tryKey} check rejects for a key that doesn't work
 */
export function askForKey(reason, check) {
  question ??= new Promise((resolve) => {
    tryKey = check;
    element("key-reason").textContent = reason;
    element("change-key").hidden = false;
    element("sign-out").hidden = storedKey() === null;
    dialog.returnValue = "";
    dialog.onclose = () => {
      input("key").value = "";
      question = null;
      resolve(Boolean(dialog.returnValue));
    };
    dialog.showModal();
  });
  return question;
}

on("key-form", "submit", async () => {
  const key = input("key").value.trim();
  try {
    await tryKey(key);
    if (!dialog.open) return;
    sessionStorage.setItem(KEY_ITEM, key);
    dialog.close("accepted");
  } catch (error) {
    element("key-reason").textContent = messageOf(error);
    input("key").select();
  }
});
onPress(element("key-cancel"), () => dialog.close());
onPress(element("sign-out"), () => {
  sessionStorage.removeItem(KEY_ITEM);
  dialog.close();
  location.reload(); // so that nothing of that key's stays on the page
});
element("change-key").hidden = storedKey() === null;
