// What the server offers: its models, presets and limits.

import * as api from "./api.js";
import { state } from "./state.js";

/** The model that uses no network. */
export const PLAIN = "lanczos";

export const catalogue = {
  /** @type {api.Model[]} */
  models: [],
  /** @type {api.Preset[]} */
  presets: [],
  uploadLimit: Infinity,
};

/** @param {api.Server} server */
export async function loadCatalogue(server) {
  [catalogue.models, catalogue.presets] = await Promise.all([api.models(), api.presets()]);
  catalogue.uploadLimit = server.limits.upload_bytes;
}

export const upscalers = () => catalogue.models.filter((model) => model.kind !== "interpolate");
export const interpolator = () => catalogue.models.find((model) => model.kind === "interpolate" && model.default);

/** The default stands in for a name that this server lacks, as one from an old link may be. @param {string} name */
export function modelNamed(name) {
  const models = upscalers();
  return models.find((model) => model.name === name) ?? models.find((model) => model.default) ?? models[0];
}

export const chosenModel = () => modelNamed(state.model);

/** @param {string} name */
export const titleOf = (name) => (name === PLAIN ? "Plain enlarging" : name);
