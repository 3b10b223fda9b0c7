// Trains and scores through a client that Node builds from elver.proto.
const grpc = require("@grpc/grpc-js");
const loader = require("@grpc/proto-loader");
const { promisify } = require("node:util");

async function main(proto, address) {
  const { Elver } = grpc.loadPackageDefinition(loader.loadSync(proto)).elver.v1;
  const client = new Elver(address, grpc.credentials.createInsecure());
  const call = (method, request) => promisify(client[method]).call(client, request);

  const depth = Array.from({ length: 100 }, (_, i) => i / 10);
  const job = await call("Train", {
    name: "node",
    wait: true,
    columns: [
      { name: "depth", numbers: depth },
      { name: "present", strings: depth.map((d) => (d > 5 ? "yes" : "no")) },
    ],
    settings: {
      fields: {
        response: { stringValue: "present" },
        trees: { numberValue: 50 },
        folds: { numberValue: 0 },
      },
    },
  });
  const reply = await call("Predict", {
    model: `node:${job.version}`,
    columns: [{ name: "depth", packedNumbers: Buffer.from(new Float64Array([1, 9]).buffer) }],
  });
  const refusal = await call("Predict", { model: "absent" }).catch((error) => error.code);
  console.log(JSON.stringify({ values: reply.columns[0].numbers, code: grpc.status[refusal] }));
  client.close();
}

main(...process.argv.slice(2));
