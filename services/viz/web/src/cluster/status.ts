/** The answer of `api/cluster`, as docs/http.md describes it. */

export interface Worker {
  name: string;
  threads: number;
  in_flight: number;
  load: number;
  tasks: number;
  tasks_per_second: number;
}

export interface Queue {
  name: string;
  depth: number;
  consumers: number;
  in_flight: number;
}

export interface RunUnderWay {
  id: string;
  model: string;
  status: "running" | "paused" | "waiting";
  waiting: string | null;
  interval: number;
  until: number;
  archive_lag: number;
  tasks_waiting: number;
  tasks_in_flight: number;
  retries: number;
  long_calls: string[];
  seconds: Record<string, number>;
}

export interface Status {
  workers: Worker[];
  queues: Queue[];
  runs: RunUnderWay[];
  services: { service: string; name: string; standby: boolean }[];
  store: { used_bytes: number | null; limit_bytes: number | null };
  problems: string[];
}
