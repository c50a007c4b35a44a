// vda-5050-lib's virtual vehicles, with the controls that scenarios.Robot describes.
// The argument is JSON: {transport, serials, speed, tickRate, standard}.
"use strict";
const readline = require("readline");
const { AgvController, VirtualAgvAdapter } = require("vda-5050-lib");

const options = JSON.parse(process.argv[2]);
// Each control that is on, with what it is holding back.
const held = new Map();
const orders = new Set();
const adapters = [];
let cancels = 0;
let cancelledAt = 0;

function unlessHeld(control, work) {
  if (held.has(control)) held.get(control).push(work);
  else work();
}

class Adapter extends VirtualAgvAdapter {
  attach(context) {
    adapters.push(this);
    super.attach(context);
  }

  stopTraverse(context) {
    unlessHeld("brakes", () => super.stopTraverse(context));
  }

  _advanceTraverse(seconds) {
    super._advanceTraverse(held.has("wheels") ? 0 : seconds);
  }
}

class Vehicle extends AgvController {
  _processOrder(order) {
    orders.add(order.orderId);
    unlessHeld("orders", () => super._processOrder(this.translate(order)));
  }

  _processInstantActions(received) {
    const message = this.translate(received);
    const isCancel = message.instantActions.some((a) => a.actionType === "cancelOrder");
    cancels += isCancel;
    if (isCancel) cancelledAt = Number(process.hrtime.bigint()) / 1e9;
    // A topic stays in order, so what follows a held cancel waits too.
    if (isCancel || held.get("cancels")?.length) {
      unlessHeld("cancels", () => super._processInstantActions(message));
    } else {
      super._processInstantActions(message);
    }
  }

  // The library knows no version 2.1, and wants version 1.1's key for instant actions.
  translate(message) {
    if (!options.standard) return message;
    const { actions, ...rest } = message;
    return { ...rest, version: "2.0.0", ...(actions && { instantActions: actions }) };
  }
}

const commands = {
  hold: (control) => held.set(control, []),
  release(control) {
    const work = held.get(control);
    held.delete(control);
    work.forEach((step) => step());
  },
  battery(percent) {
    adapters[0].vehicleState.batteryState.batteryCharge = Number(percent);
    adapters[0].controller.updateBatteryState(adapters[0].vehicleState.batteryState, true);
  },
  fail(errorDescription) {
    const error = { errorType: "motor", errorLevel: "FATAL", errorDescription, errorReferences: [] };
    adapters[0].controller.updateErrors(error, "add", true);
  },
  look() {},
};

Promise.all(options.serials.map((serialNumber) => new Vehicle(
  { manufacturer: "acme", serialNumber },
  { interfaceName: "uagv", vdaVersion: "2.0.0", transport: options.transport },
  { agvAdapterType: Adapter, publishVisualizationInterval: 0 },
  { vehicleSpeed: options.speed, tickRate: options.tickRate },
).start())).then(() => {
  readline.createInterface({ input: process.stdin }).on("line", (line) => {
    const [command, argument] = line.split(" ");
    commands[command](argument);
    const { position, isDriving, batteryState, currentLoad } = adapters[0].vehicleState;
    console.log(JSON.stringify({
      x: position.x, y: position.y, started: orders.size, cancels, cancelled_at: cancelledAt,
      moving: isDriving || adapters[0].controller.hasActiveOrder,
      charging: batteryState.charging, loaded: Boolean(currentLoad),
    }));
  }).on("close", () => process.exit());
});
