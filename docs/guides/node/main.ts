import createClient from "openapi-fetch";
import type { paths } from "./scorewell.js";

const baseUrl = process.env.SCOREWELL_URL ?? "http://127.0.0.1:8000";
// The second type keeps the text and HTML forms of a reply out of its type.
const api = createClient<paths, `application/${string}`>({ baseUrl });

const y = ["cat", "dog", "owl"].flatMap((label) => Array<string>(10).fill(label));
const X = y.map((_, row) => [row + 8 * Math.sin(row), Math.cos(row)]);

const splits = await api.POST("/splits", { body: { y, cv: { strategy: "stratified_kfold", n_splits: 5 } } });
if (splits.error) throw new Error(splits.error.detail);
console.log("first test fold:", splits.data.splits?.[0].test.join(" "));

const submitted = await api.POST("/search", {
  body: { X, y, estimator: { name: "LogisticRegression" }, param_grid: { C: [0.1, 1] }, return_predictions: true },
});
if (submitted.error || !("id" in submitted.data)) throw new Error(submitted.error?.detail);
const path = { id: submitted.data.id };
const job = await api.GET("/search/{id}", { params: { path, query: { wait: 120 } } });
console.log("search:", job.data?.status, job.data?.result?.best_params);

const predictions = await api.GET("/search/{id}/predictions", { params: { path } });
if (predictions.error) throw new Error(predictions.error.detail);
const bundle = await api.POST("/metrics/classification", {
  body: { y_true: y, y_score: predictions.data.y_score ?? undefined, metrics: ["f1_macro", "roc_auc_ovr"] },
});
if (bundle.error) throw new Error(bundle.error.detail);
for (const { label, recall } of bundle.data.per_class) console.log(`recall of ${label}:`, recall);

// A refusal is a typed value, not an exception.
const refused = await api.POST("/metrics/classification", { body: { y_true: y, y_pred: y, metrics: ["f1"] } });
for (const { pointer, detail } of refused.error?.errors ?? []) console.log(`refused at ${pointer}: ${detail}`);

// @ts-expect-error Names are enums, so a misspelt one does not compile.
const misspelt: paths["/splits"]["post"]["requestBody"]["content"]["application/json"] = { cv: { strategy: "k_fold" } };
