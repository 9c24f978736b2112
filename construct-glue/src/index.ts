export * from './bucket-deployment';
export * from './props';
export * from './provider';
export * from './rules';
export * from './substituted-file';
