// Usage: node suggest.ts HOST:PORT PHOTO OUTPUT_DIRECTORY
// Streams three previews and their recipes from a Tinct gateway, then renders the first recipe at full size.
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { credentials, loadPackageDefinition } from "@grpc/grpc-js";
import { load } from "@grpc/proto-loader";
import type { ProtoGrpcType } from "./generated/gateway.ts";
import type { ApplyLookRequest } from "./generated/tinct/v1/ApplyLookRequest.ts";
import type { ApplyLookResponse__Output } from "./generated/tinct/v1/ApplyLookResponse.ts";
import type { SuggestLooksResponse__Output } from "./generated/tinct/v1/SuggestLooksResponse.ts";

// The highest recipe version in the protos that this program loads. Without it the server sends version 1,
// which has no correction and no presets.
const MAX_RECIPE_VERSION = 2;
const TIMEOUT_MS = 30_000;

const CHANNEL_OPTIONS = {
  "grpc.service_config": JSON.stringify({
    loadBalancingConfig: [{ round_robin: {} }], // the default sends every call to one replica
    methodConfig: [
      {
        name: [{}],
        retryPolicy: {
          maxAttempts: 5,
          initialBackoff: "0.025s",
          maxBackoff: "0.2s",
          backoffMultiplier: 2,
          retryableStatusCodes: ["UNAVAILABLE", "CANCELLED"], // a stopping server cancels calls that it has not started
        },
      },
    ],
  }),
  "grpc.max_receive_message_length": -1, // the default is 4 MiB, and a result can take 4 bytes a pixel
  "grpc.per_rpc_retry_buffer_size": 2 ** 28, // a larger request is not retried; the default is 1 MiB
  "grpc.retry_buffer_size": 2 ** 30, // the same limit for all open calls together
  "grpc.dns_min_time_between_resolutions_ms": 1000, // the default finds a new replica only after 30 s
};

// Proto3 JSON has bytes in base64, but a Buffer serialises itself as an array.
function encodeBytes(this: Record<string, unknown>, key: string, value: unknown): unknown {
  return Buffer.isBuffer(this[key]) ? this[key].toString("base64") : value;
}

const [target, photoPath, outputDirectory] = process.argv.slice(2);
if (!target || !photoPath || !outputDirectory) {
  console.error("usage: node suggest.ts HOST:PORT PHOTO OUTPUT_DIRECTORY");
  process.exit(2);
}

// With these options, a recipe serialises to the JSON that the Python client and the command line read.
const definition = await load("tinct/v1/gateway.proto", {
  includeDirs: [join(import.meta.dirname, "../../protos")],
  keepCase: true,
  enums: String,
});
const { GatewayService } = (loadPackageDefinition(definition) as unknown as ProtoGrpcType).tinct.v1;
const gateway = new GatewayService(target, credentials.createInsecure(), CHANNEL_OPTIONS); // for TLS: createSsl(ca)
const createCallOptions = () => ({ deadline: Date.now() + TIMEOUT_MS });
const applyLook = promisify<ApplyLookRequest, ApplyLookResponse__Output | undefined>((request, callback) =>
  gateway.applyLook(request, createCallOptions(), callback),
);

try {
  const photo = await readFile(photoPath);
  await mkdir(outputDirectory, { recursive: true });
  const responses: AsyncIterable<SuggestLooksResponse__Output> = gateway.suggestLooks(
    { photo, count: 3, output: { format: "IMAGE_FORMAT_JPEG" }, max_recipe_version: MAX_RECIPE_VERSION },
    createCallOptions(),
  );
  let lookCount = 0;
  for await (const { look } of responses) {
    const stem = join(outputDirectory, `look-${++lookCount}`);
    await writeFile(`${stem}.jpg`, look!.image!.data!);
    await writeFile(`${stem}.json`, JSON.stringify(look!.recipe, encodeBytes));
    console.log(`${stem}.jpg ${look!.name}`);
  }

  const recipe = JSON.parse(await readFile(join(outputDirectory, "look-1.json"), "utf8"));
  const response = await applyLook({
    photo,
    recipe,
    output: { format: "IMAGE_FORMAT_PNG" },
    max_recipe_version: MAX_RECIPE_VERSION,
  });
  await writeFile(join(outputDirectory, "full-size.png"), response!.look!.image!.data!);
} catch (error) {
  console.error(String(error)); // a gRPC error also has `code` and `details`
  process.exitCode = 1;
} finally {
  gateway.close();
}
