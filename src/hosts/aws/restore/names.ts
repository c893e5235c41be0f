/** The functions that a restore stops. The installer stays available, since a deploy cannot roll back without it. */
export const STOPPED_FUNCTIONS = ['send', 'receive', 'admin', 'activate', 'clock', 'courier'] as const;

/** The name of a point-in-time copy is the table's name, this infix and the time. */
export const COPY_INFIX = '-restore-';

export function getCopyName(tableName: string, time: Date): string {
  return tableName + COPY_INFIX + time.toISOString().replace(/[-:]|\.\d+/g, '');
}
