// As driver.py, for the JavaScript SDKs.
const fs = require("node:fs");

exports.INSTRUCTIONS = "You are a bank's assistant.";
exports.TOOL = { name: "balance", description: "Gives the balance of an account." };
exports.SCHEMA = { type: "object", properties: { account: { type: "string" } }, required: ["account"] };
exports.balance = ({ account }) => `The ${account} account holds 42 euros.`;

exports.main = async (start) => {
  const results = [];
  for (const { api, stream, turns } of JSON.parse(fs.readFileSync(0, "utf8"))) {
    const ask = start(api, stream);
    const seen = [];
    for (const text of turns) {
      seen.push(await ask(text).then((answer) => ({ answer }), (error) => ({ error: String(error) })));
    }
    results.push(seen);
  }
  console.log(JSON.stringify(results));
};
