broker:
  url: mqtt://localhost:1883

vehicles:
  agv-1: {manufacturer: acme, serial: "001"}

stations:
  dock: {x: 0, y: 0}
  aisle: {x: 6, y: 0}
  shelf: {x: 6, y: 3, theta: 1.57}

orders:
  Drive:
    route: "{route}"
    on_interrupt: resume
  Pick:
    actions:
      - type: pick
        parameters: {stationType: floor, loadType: EPAL}

instant_actions:
  StartCharging: {type: startCharging}

ttl: 3
values:
  battery: batteryState.batteryCharge
  IsBatteryOk: {field: batteryState.batteryCharge, above: 20}
